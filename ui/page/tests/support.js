// Starts Weir and a browser. `tests/wire/page.rs` runs these tests in a network namespace of their
// own, with the binary in $WEIR.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { chromium, firefox } from "playwright-core";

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

const LAUNCHERS = {
  chromium: () => chromium.launch({ executablePath: findBrowser() }),
  // An ordinary Firefox, over WebDriver BiDi. Playwright 1.65 needs a command that Firefox ESR lacks.
  firefox: () =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: sh("command -v firefox-esr || command -v firefox").trim(),
    }),
};

/** A browser, in which a script's error or a request to another host fails the test. */
export async function browse(t, { name = "chromium", ...options } = {}) {
  const browser = await LAUNCHERS[name]();
  const faults = [];
  t.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  const context = await browser.newContext({ viewport: { width: 1280, height: 720 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  context.on("weberror", (event) => faults.push(event.error().stack));
  context.on(
    "request",
    (request) =>
      /^(data:|file:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
  );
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

export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** The cell of a figure, in the row of the `live`, `whole` or `pinned` run. */
export const figure = (page, name, run = "live") =>
  page.locator(`[data-run=${run}] [data-counter=${name}]`);

export const counter = async (...cell) =>
  parseFloat((await figure(...cell).textContent()).replace(",", ""));

export const grows = (...cell) =>
  until(
    () => counter(...cell),
    (value) => value > 0,
  );

export const holds = (read) => until(read, Boolean);

export const goalIs = (page, state) => page.locator(`#goal[data-state=${state}]`).waitFor();

export const clock = async (page) => Number(await page.locator(".clock").getAttribute("data-ns"));

/** The values that a row of the plots has for the line of this name. */
export const plotted = (page, row, name) =>
  page.evaluate(
    ([row, name]) =>
      [...document.querySelectorAll(`[data-row=${row}] path:not(.ghost)`)].find(
        (path) => path.dataset.name === name,
      )?.values ?? [],
    [row, name],
  );

export const rises = (page, row, name, level = 0) =>
  until(
    () => plotted(page, row, name),
    (values) => values.some((value) => value > level),
  );

export const lessons = () => JSON.parse(sh("$WEIR learn --list --json"));

export async function useSolution(page) {
  const hint = page.getByRole("button", { name: /^(Hint|Another hint)$/ });
  while (await hint.count()) await hint.click();
  await press(page, "Show the solution");
  await press(page, "Use these settings");
}

export async function playToEnd(page) {
  await page
    .getByRole("combobox")
    .selectOption({ index: (await page.locator("option").count()) - 1 });
  await page.locator(".clock", { hasText: "ended" }).waitFor({ timeout: 5 * PATIENCE_MS });
}

export async function downloaded(page, name = "YAML") {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, name)]);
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
