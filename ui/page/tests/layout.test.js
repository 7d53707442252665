// Nothing overlaps or is cut off, on small screens and large, in two browsers.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { test } from "node:test";

import axe from "axe-core";

import { browse, file, goalIs, holds, lessons, press, sh, start, useSolution } from "./support.js";

const SIZES = [
  [768, 1024],
  [1024, 768],
  [1366, 768],
  [1920, 1080],
];
/** A folder in which to leave a screenshot of each layout. */
const SHOTS = process.env.WEIR_SHOTS;

/** Runs in the page. Text that a box scrolls to is not cut off. */
function faultsOfLayout() {
  const [faults, texts, SLACK] = [[], [], 1.5];
  const meet = (a, b) => ({
    left: Math.max(a.left, b.left),
    right: Math.min(a.right, b.right),
    top: Math.max(a.top, b.top),
    bottom: Math.min(a.bottom, b.bottom),
  });
  const hasArea = (box) => box.right - box.left > SLACK && box.bottom - box.top > SLACK;
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const [node, range] = [walker.currentNode, document.createRange()];
    const [text, parent] = [node.data.trim(), node.parentElement];
    if (
      !text ||
      parent.closest("option, title") ||
      !parent.checkVisibility({ visibilityProperty: true })
    )
      continue;
    if (/\w…$/.test(text) && !/ing…$|again…$/.test(text)) faults.push(`shortened: ${text}`);
    range.selectNodeContents(node);
    for (const { left, right, top, bottom, height } of range.getClientRects()) {
      // A line's box is taller than its letters.
      let box = { left, right, top: top + height / 6, bottom: bottom - height / 6 };
      const scrolls = { x: false, y: false };
      for (
        let ancestor = parent;
        ancestor && ancestor !== document.body;
        ancestor = ancestor.parentElement
      ) {
        const [style, frame] = [getComputedStyle(ancestor), ancestor.getBoundingClientRect()];
        if (style.overflowX === "visible" && style.overflowY === "visible") continue;
        scrolls.x ||= /auto|scroll/.test(style.overflowX);
        scrolls.y ||= /auto|scroll/.test(style.overflowY);
        const isCut =
          (!scrolls.x && (box.left < frame.left - SLACK || box.right > frame.right + SLACK)) ||
          (!scrolls.y && (box.top < frame.top - SLACK || box.bottom > frame.bottom + SLACK));
        if (isCut && hasArea(box)) faults.push(`cut off: ${text}`);
        box = meet(box, frame);
      }
      if (!hasArea(box)) continue;
      if (box.right > innerWidth + SLACK || box.left < -SLACK) faults.push(`outside: ${text}`);
      texts.push({ text, box });
    }
  }
  texts.forEach((a, index) => {
    for (const b of texts.slice(index + 1))
      if (hasArea(meet(a.box, b.box))) faults.push(`overlap: ${a.text} / ${b.text}`);
  });

  const boxOf = (element) => element.getBoundingClientRect();
  for (const tank of document.querySelectorAll(".tank")) {
    const [own, room] = [boxOf(tank), boxOf(tank.closest("#queues"))];
    if (own.right > room.right + SLACK || own.bottom > room.bottom + SLACK)
      faults.push(`a tank is out of its panel: ${tank.title}`);
  }
  const first = document.querySelector(".control");
  if (first && boxOf(first).bottom > innerHeight) faults.push("the controls are below the fold");
  for (const element of document.querySelectorAll("#main, #counters, #stage"))
    if (element.scrollWidth > element.clientWidth + SLACK)
      faults.push(`#${element.id} scrolls sideways`);
  return [...new Set(faults)];
}

async function faultsAtEverySize(page, name) {
  const faults = [];
  for (const [width, height] of SIZES) {
    await page.setViewportSize({ width, height });
    // A new size is measured in one frame, and drawn in the next.
    for (let frames = 0; frames < 4; frames++)
      await page.evaluate(() => new Promise(requestAnimationFrame));
    faults.push(
      ...(await page.evaluate(faultsOfLayout)).map((fault) => `${name} at ${width}: ${fault}`),
    );
    if (SHOTS) await page.screenshot({ path: `${SHOTS}/${name}-${width}.png` });
  }
  return faults;
}

async function faultsOfAccess(page, name) {
  await page.evaluate(axe.source);
  const { violations, passes } = await page.evaluate(() => window.axe.run());
  assert.ok(passes.length > 10);
  return violations.map(
    (violation) =>
      `${name}: ${violation.id} at ${violation.nodes.slice(0, 3).map((node) => node.target)}`,
  );
}

/** Pauses once the plots are well filled. */
async function playAWhile(page) {
  await page
    .getByRole("combobox")
    .selectOption({ index: (await page.locator("option").count()) - 3 });
  await holds(
    async () =>
      (await page.locator(".clock").textContent()).includes("ended") ||
      (await page
        .locator("[data-row=flows] path")
        .evaluateAll((all) => all.at(-1)?.values?.length)) > 30,
  );
  if (await page.getByRole("button", { name: "Pause" }).count())
    await page.locator("#play").click();
}

for (const browser of ["chromium", "firefox"]) {
  test(`every lesson, with a pin, fits in ${browser} and is accessible`, async (t) => {
    if (SHOTS) mkdirSync(SHOTS, { recursive: true });
    const [open, { url }] = [await browse(t, { name: browser }), await start(t, "$WEIR learn")];
    const [page, faults] = [await open(url), []];
    const check = async (name) => {
      faults.push(...(await faultsAtEverySize(page, `${browser}-${name}`)));
      if (browser === "chromium") faults.push(...(await faultsOfAccess(page, name)));
    };
    await page.locator(".cards").first().waitFor();
    await check("index");
    for (const [index, { name }] of lessons().entries()) {
      await page.locator(`.cards a[href$="/${name}"]`).first().click();
      await goalIs(page, "unmet");
      await playAWhile(page);
      await press(page, "Pin");
      if (index % 2) await page.locator("#tools button").last().click();
      await check(`${name}-start`);
      await useSolution(page);
      await goalIs(page, "met");
      await page.locator("#play").click();
      await playAWhile(page);
      await check(`${name}-solved`);
      await page.locator("#brand").click();
    }
    for (const name of ["fat-tree", "training"]) {
      await page.locator(`.labs a[href$="/${name}"]`).click();
      await playAWhile(page);
      await press(page, "Pin");
      await check(name);
      await page.locator("#brand").click();
    }
    sh("$WEIR lab run victim-flow --report report.html 2>&1");
    await page.goto(`file://${file("report.html")}`);
    await page.locator(".tank").first().waitFor();
    await check("report");
    assert.deepEqual(faults, []);
  });
}
