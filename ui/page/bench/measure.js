// Measures the page against a lesson and against a switch on veth. `cargo xtask bench` runs it.
//   latency: from a slider's key press to the frame that shows the change
//   soak:    memory in the browser and in Weir, over $WEIR_SOAK_MINUTES

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

import { chromium } from "playwright-core";

import {
  PATIENCE_MS,
  SWITCH,
  browse,
  cable,
  choose,
  control,
  file,
  findBrowser,
  flood,
  start,
  until,
} from "../tests/support.js";

const CHANGES = 60;
const cleanUps = [];
const scope = { after: (work) => cleanUps.push(work) };
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Each has a slider whose stop at the start and the one after it differ in a tank's XOFF. */
const SUBJECTS = {
  async lesson(open) {
    const server = await start(scope, "$WEIR learn pfc");
    const page = await open(server.url);
    await choose(page, "switch.classes.roce.lossless", "on");
    return { page, server, key: "switch.classes.roce.limit.static" };
  },
  async switch(open) {
    cable();
    const server = await start(scope, SWITCH);
    flood(scope);
    return { page: await open(server.url), server, key: "classes.roce.limit.static" };
  },
};

/** Runs in the page. Resolves with the milliseconds from the next key to the paint of a new XOFF. */
function timeNextChange() {
  const label = document.querySelector(".tank.in .label");
  window.timed = new Promise((resolve) => {
    addEventListener(
      "keydown",
      ({ timeStamp }) => {
        const observer = new MutationObserver(() => {
          observer.disconnect();
          requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
        });
        observer.observe(label, { childList: true });
      },
      { once: true },
    );
  });
}

async function change({ page, key }, turn) {
  await page.evaluate(timeNextChange);
  await control(page, key)
    .locator("input")
    .press(turn % 2 ? "ArrowLeft" : "ArrowRight");
  return page.evaluate(() => window.timed);
}

async function latency() {
  for (const [name, begin] of Object.entries(SUBJECTS)) {
    const subject = await begin(await browse(scope));
    // The plots fill up first.
    await sleep(15_000);
    const times = [];
    for (let turn = 0; turn < CHANGES; turn++) {
      times.push(await change(subject, turn));
      await sleep(500 + 300 * Math.random());
    }
    const at = (share) =>
      Math.round(times.sort((a, b) => a - b)[Math.floor((CHANGES - 1) * share)]);
    console.log(`${name}: p50 ${at(0.5)} ms, p95 ${at(0.95)} ms, most ${at(1)} ms`);
    await cleanUp();
  }
}

// Not the whole resident set: the kernel takes back pages of files, which would hide growth.
const resident = (id) =>
  readFileSync(`/proc/${id}/status`, "utf8").match(/RssAnon:\s+(\d+)/)[1] / 1000;

/**
 * Playwright keeps every request while it is attached, and leaves 1 MB in the page each time that it
 * attaches. So it only sets the page up, and the rest goes through a bare DevTools pipe.
 */
async function unattended(begin, port) {
  const flags = `--headless --no-first-run --disable-background-networking --disable-component-update
    --window-size=1280,800 --remote-debugging-pipe --remote-debugging-port=${port}
    ${process.getuid() ? "" : "--no-sandbox"}`;
  const words = [
    ...flags.trim().split(/\s+/),
    `--user-data-dir=${file(`browser-${port}`)}`,
    "about:blank",
  ];
  const child = spawn(findBrowser(), words, {
    stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
  });
  scope.after(() => child.kill() && once(child, "exit"));

  const connect = () => chromium.connectOverCDP(`http://127.0.0.1:${port}`).catch(() => undefined);
  const browser = await until(connect, Boolean);
  const [page] = browser.contexts()[0].pages();
  page.setDefaultTimeout(PATIENCE_MS);
  await page.bringToFront();
  const { server, key } = await begin((url) => page.goto(url).then(() => page));
  await control(page, key).locator("input").focus();
  await browser.close();

  const ask = devTools(child.stdio[3], child.stdio[4]);
  const { targetId } = (await ask("Target.getTargets")).targetInfos.find(
    (target) => target.type === "page",
  );
  const { sessionId } = await ask("Target.attachToTarget", { targetId, flatten: true });
  return { server, ask, askTab: (method, params) => ask(method, params, sessionId) };
}

/** The protocol is JSON, with a NUL after each message. */
function devTools(requests, answers) {
  const waiting = [];
  let rest = "";
  answers.setEncoding("utf8").on("data", (text) => {
    const messages = (rest + text).split("\0");
    rest = messages.pop();
    messages
      .map((message) => JSON.parse(message))
      .forEach((answer) => waiting[answer.id]?.(answer));
  });
  return (method, params, sessionId) =>
    new Promise((resolve, reject) => {
      const id = waiting.push(({ result, error }) => (error ? reject(error) : resolve(result))) - 1;
      requests.write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
    });
}

async function changeUnattended({ askTab }, turn) {
  await askTab("Runtime.evaluate", { expression: `(${timeNextChange})()` });
  const [key, windowsVirtualKeyCode] = turn % 2 ? ["ArrowLeft", 37] : ["ArrowRight", 39];
  for (const type of ["rawKeyDown", "keyUp"])
    await askTab("Input.dispatchKeyEvent", { type, key, windowsVirtualKeyCode });
  await askTab("Runtime.evaluate", { expression: "window.timed", awaitPromise: true });
}

async function memory({ server, ask, askTab }) {
  await askTab("HeapProfiler.collectGarbage");
  const { usedSize } = await askTab("Runtime.getHeapUsage");
  const { nodes } = await askTab("Memory.getDOMCounters");
  const { processInfo } = await ask("SystemInfo.getProcessInfo");
  const tabs = processInfo
    .filter((info) => info.type === "renderer")
    .map((tab) => resident(tab.id));
  return `Weir ${resident(server.id).toFixed(1)} MB; heap ${(usedSize / 1e6).toFixed(1)} MB, ${nodes} nodes, tab ${Math.round(Math.max(...tabs))} MB`;
}

async function soak() {
  const subjects = [];
  for (const [name, begin] of Object.entries(SUBJECTS))
    subjects.push({ name, ...(await unattended(begin, 9222 + subjects.length)) });
  const began = Date.now();
  for (let minute = 5; minute <= (process.env.WEIR_SOAK_MINUTES ?? 60); minute += 5) {
    await sleep(began + 60_000 * minute - Date.now());
    for (const subject of subjects) {
      await changeUnattended(subject, minute / 5 - 1);
      console.log(`${subject.name}, minute ${minute}: ${await memory(subject)}`);
    }
  }
}

async function cleanUp() {
  for (const work of cleanUps.splice(0).reverse()) await work();
}

try {
  await { latency, soak }[process.argv[2]]();
} finally {
  await cleanUp();
}
