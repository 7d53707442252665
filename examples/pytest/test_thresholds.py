"""Holds a port so that its queue fills by an exact number of frames, and reads the counters."""

import sys
from pathlib import Path

import pytest

from weir_lab import standing, wait_until


@pytest.fixture
def lab():
    with standing(Path(__file__).with_name("lab.yaml")) as lab:
        yield lab


@pytest.fixture
def switch(lab):
    return lab.node("s1")


def queue_up(lab, switch, count, *options):
    """Sends frames from h1 to h2, and waits until the switch has seen them all."""
    expected = switch.row("ports", "h1")["rx_frames"] + count
    lab.send("h1", "h2", count, *options)
    wait_until(lambda: switch.row("ports", "h1")["rx_frames"] == expected)


def test_xoff_comes_one_frame_past_the_threshold_wherever_it_is_set(lab, switch):
    for threshold in [100, 40]:
        switch.set(f"classes.roce.limit.static={threshold}KiB", "ports.h2.hold=true")
        switch.clear()
        with lab.receiving("h2", threshold + 1) as report:
            queue_up(lab, switch, threshold)
            assert switch.row("pfc", "h1", "roce")["xoff_sent"] == 0
            queue_up(lab, switch, 1)
            wait_until(lambda: switch.row("pfc", "h1", "roce")["xoff_sent"] > 0)
            switch.set("ports.h2.hold=false")
        assert (report["received_frames"], report["lost_frames"]) == (threshold + 1, 0)
        assert switch.show("drops")["drops"] == []


def test_a_lossy_class_drops_what_does_not_fit(lab, switch):
    switch.set("ports.h2.hold=true")
    with lab.receiving("h2", 100) as report:
        queue_up(lab, switch, 130, "--dscp", "0")
        switch.set("ports.h2.hold=false")
    [flow], [drop] = report["flows"], switch.show("drops")["drops"]
    assert (flow["received_frames"], flow["lost_frames"], flow["reordered_frames"]) == (100, 30, 0)
    assert (drop["port"], drop["reason"], drop["frames"]) == ("h1", "ingress_limit", 30)


def test_frames_are_marked_while_the_queue_is_above_the_threshold(lab, switch):
    switch.set("classes.roce.ecn={min: 20500B, max: 20500B}", "ports.h2.hold=true")
    with lab.receiving("h2", 50) as report:
        queue_up(lab, switch, 50)
        switch.set("ports.h2.hold=false")
    assert report["flows"][0]["marked_frames"] == 30


def test_a_link_that_goes_down_loses_its_queue(lab, switch):
    switch.set("ports.h2.hold=true")
    queue_up(lab, switch, 10)
    lab.link("down", "s1", "h2")
    [drop] = switch.show("drops")["drops"]
    assert (drop["port"], drop["reason"], drop["frames"]) == ("h2", "link_down", 10)


def test_scapy_can_pause_a_port(lab, switch):
    script = """
from scapy.contrib.mac_control import MACControlClassBasedFlowControl as Pfc
from scapy.layers.l2 import Ether, sendp
pause = Pfc(c3_enabled=1, c3_pause_time=65535)
sendp(Ether(dst="01:80:c2:00:00:01") / pause, iface="eth0", count=3)
"""
    lab.run("h2", sys.executable, "-c", script)
    wait_until(lambda: switch.row("pfc", "h2", "roce")["xoff_received"] == 3)
