// Starts Weir and a browser. `tests/wire/page.rs` runs these tests in a network namespace of their
// own, with the binary in $WEIR.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

export const PATIENCE_MS = 60_000;
const folder = mkdtempSync(join(tmpdir(), "weir-page-"));
process.on("exit", () => rmSync(folder, { recursive: true, maxRetries: 5 }));

export const sh = (script) =>
  execFileSync("sh", ["-ec", script], { encoding: "utf8", cwd: folder });

export function file(name, text) {
  if (text !== undefined) writeFileSync(join(folder, name), text);
  return join(folder, name);
}

/** Runs a command until the test ends, and returns once it has printed `ready`. */
export async function start(t, command) {
  const child = spawn("sh", ["-c", `exec ${command} 2>&1`], { cwd: folder });
  const ended = once(child, "exit");
  const stop = () => child.kill() && ended;
  t.after(stop);
  let printed = "";
  for await (const line of createInterface(child.stdout)) {
    printed += `${line}\n`;
    if (line.startsWith("ready")) {
      child.stdout.resume();
      return { url: printed.match(/http:\S+/)?.[0], stop, id: child.pid };
    }
  }
  assert.fail(`${command}: ${printed}`);
}

export const findBrowser = () =>
  sh("command -v chromium || command -v chromium-browser || command -v google-chrome").trim();

/** A browser, in which a script's error or a request to another host fails the test. */
export async function browse(t, options = {}) {
  const browser = await chromium.launch({ executablePath: findBrowser() });
  const context = await browser.newContext({ viewport: { width: 1280, height: 720 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  context.on("weberror", (it) => faults.push(it.error().stack));
  context.on(
    "request",
    (it) => /^(data:|file:|http:\/\/127\.0\.0\.1:)/.test(it.url()) || faults.push(it.url()),
  );
  t.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  return async (url) => {
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
}

/** Waits until `read` gives something that passes `test`, and returns it. */
export async function until(read, test) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const value = await read();
    if (test(value)) return value;
    assert.ok(Date.now() < deadline, `never ${test}; last ${JSON.stringify(value)}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

export const control = (page, key) => page.locator(`.control[data-key="${key}"]`);

export const choose = (page, key, label) =>
  control(page, key).getByText(label, { exact: true }).click();

/** Moves a slider with the arrow keys. */
export async function slide(page, key, direction, label) {
  const slider = control(page, key).locator("input");
  for (let presses = 0; (await slider.getAttribute("aria-valuetext")) !== label; presses++) {
    assert.ok(presses < 40, `${key} has no ${label}`);
    await slider.press(`Arrow${direction}`);
  }
}

export const counter = async (page, name) =>
  parseFloat((await page.locator(`[data-counter=${name}] b`).textContent()).replace(",", ""));

export const goalIs = (page, state) => page.locator(`#goal[data-state=${state}]`).waitFor();

export const clock = async (page) => Number(await page.locator(".clock").getAttribute("data-ns"));

/** The values that the plots have for the line of this name, in the row of this axis. */
export const plotted = (page, name, axis) =>
  page.evaluate(
    ([name, axis]) =>
      document.querySelector(".canvas")?.data?.find((it) => it.name === name && it.yaxis === axis)
        ?.y ?? [],
    [name, axis],
  );

export async function downloaded(page) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "YAML" }).click(),
  ]);
  return readFileSync(await download.path(), "utf8");
}

/** A switch of three veth ports at a fixed address. `e1` and `e2` are hosts' ends. */
export const SWITCH = "$WEIR run switch.yaml --listen 127.0.0.1:9600";

export function cable() {
  sh(`for n in 1 2; do
        ip link del p$n 2>/dev/null || true
        ip link add p$n type veth peer name e$n; ip link set e$n up
      done`);
  file(
    "switch.yaml",
    `lldp: off
ports: { p1: { speed: 100M }, p2: { speed: 10M } }
static_macs: { "02:00:00:00:00:02": p2 }
classes: { roce: { limit: { static: 200KB }, ecn: { min: 1MB, max: 2MB } } }`,
  );
}

/** Overloads p2 from a sender that ignores PFC, until the test ends. */
export function flood(t) {
  const words = "send e1 --to-mac 02:00:00:00:00:02 --rate 20M -c 1e9".split(" ");
  const sender = spawn(process.env.WEIR, words, { stdio: "ignore" });
  t.after(() => sender.kill());
}
