"""Drives a standing lab through the `weir` command, which is $WEIR or on the path."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

WEIR = os.environ.get("WEIR", "weir")
PATIENCE_SECONDS = 30

Json = dict[str, Any]


def weir(*words: str) -> str:
    """Runs a command that must succeed, and returns what it prints."""
    return subprocess.run([WEIR, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"not so after {PATIENCE_SECONDS} s")
        time.sleep(0.01)


class Node:
    """A switch, or a host's NIC."""

    def __init__(self, lab: str, name: str) -> None:
        self._target = ["--name", lab, "--switch", name]

    def set(self, *assignments: str) -> None:
        weir("set", *self._target, *assignments)

    def clear(self) -> None:
        weir("clear", *self._target)

    def show(self, topic: str) -> Json:
        answer: Json = json.loads(weir("show", *self._target, "--json", topic))
        return answer

    def row(self, topic: str, port: str, class_name: str | None = None) -> Json:
        """The row that a topic such as `ports` or `pfc` has for a port, or for its class."""
        rows: list[Json] = self.show(topic)[topic]
        return next(row for row in rows if (row["port"], row.get("class")) == (port, class_name))


class Lab:
    def __init__(self, description: Json) -> None:
        self.name: str = description["name"]
        self.macs: dict[str, str] = {host["name"]: host["mac"] for host in description["hosts"]}

    def node(self, name: str) -> Node:
        return Node(self.name, name)

    def link(self, state: str, a: str, b: str) -> None:
        """Puts the link between two nodes `down`, `cut` or `up`."""
        weir("lab", "link", "--name", self.name, state, a, b)

    def run(self, host: str, *command: str) -> str:
        return weir("lab", "exec", "--name", self.name, host, "--", *command)

    def send(self, host: str, to: str, count: int, *options: str) -> None:
        """Sends RoCE frames of 1000 bytes, each of which takes 1KiB of a switch's buffer."""
        frames = ["--to-mac", self.macs[to], "--count", str(count), "--size", "942B"]
        self.run(host, WEIR, "send", "eth0", *frames, "--rate", "50M", *options)

    @contextmanager
    def receiving(self, host: str, count: int) -> Iterator[Json]:
        """Gives a report, which is filled in after the block, once `count` frames have come."""
        limits = ["--count", str(count), "--duration", f"{PATIENCE_SECONDS}s"]
        command = [WEIR, "lab", "exec", "--name", self.name, host, "--", WEIR, "receive", "eth0"]
        with subprocess.Popen(
            [*command, *limits, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as receiver:
            assert receiver.stdout and receiver.stderr
            try:
                if not (line := receiver.stderr.readline()).startswith("ready"):
                    raise RuntimeError(line)
                report: Json = {}
                yield report
                report.update(json.load(receiver.stdout))
            finally:
                receiver.terminate()


@contextmanager
def standing(file: Path) -> Iterator[Lab]:
    """Keeps a lab up for the length of a block."""
    name = f"{file.stem}-{os.getpid()}"
    try:
        yield Lab(json.loads(weir("lab", "up", str(file), "--name", name, "--json")))
    finally:
        weir("lab", "down", name)
