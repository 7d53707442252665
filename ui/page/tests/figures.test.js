// The page and the reports show the figures that the JSON result has.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";

import {
  browse,
  clock,
  counter,
  downloaded,
  figure,
  file,
  goalIs,
  holds,
  lessons,
  playToEnd,
  plotted,
  press,
  rises,
  sh,
  slide,
  start,
  until,
  useSolution,
} from "./support.js";

const CLASS = "switch.classes.roce";
const resultOf = (words) =>
  JSON.parse(sh(`$WEIR lab run ${words} --json 2>/dev/null || test $? = 1`));
const UNITS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, k: 1e3, K: 1e3, M: 1e6, G: 1e9, T: 1e12 };

/** A count is exact below a million, and everything else has three digits. */
function assertShows(text, value, what) {
  const [, digits, unit = ""] = text.replaceAll(",", "").match(/^([\d.]+) ?(\S+)?$/);
  const shown = Number(digits) * (UNITS[unit] ?? UNITS[unit[0]] ?? 1);
  const error = unit ? 0.00501 * value : 0;
  assert.ok(Math.abs(shown - value) <= error, `${what}: ${text} for ${value}`);
}

const cellsOf = (page, rows) =>
  page
    .locator(rows)
    .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));

async function assertFigures(page, { lab, totals, links }, run = "whole") {
  await holds(async () => (await figure(page, "drops", run).textContent()) !== "…");
  const cells = await page
    .locator(`[data-run=${run}] td`)
    .evaluateAll((all) => all.map((cell) => [cell.dataset.counter, cell.textContent]));
  assert.equal(cells.length, 11);
  for (const [key, text] of cells) assertShows(text, totals[key], `${lab} ${key}`);
  if (run !== "whole") return;

  await press(page, "Loads");
  const loads = await until(
    () => cellsOf(page, ".loads tr:has(.bar)"),
    (rows) => rows.length > 0,
  );
  for (const [name, load] of loads.map((row) => [row[0], row.at(-1)])) {
    const named = links.filter((link) => `${link.from} → ${link.to}` === name);
    assert.ok(
      named.some((link) => `${(link.utilisation * 100).toFixed(1)}%` === load),
      `${lab} ${name} ${load}`,
    );
  }
}

test("every built-in lab and lesson shows its result, in its report and at the end of its page", async (t) => {
  const [open, { url }] = [await browse(t), await start(t, "$WEIR learn")];
  const page = await open(url);
  const ids = await until(
    () => page.locator(".cards a").evaluateAll((all) => all.map((card) => card.hash)),
    (hashes) => hashes.length > lessons().length,
  );
  for (const id of ids) {
    await page.goto(url + id);
    await holds(() => clock(page));
    file("lab.yaml", await downloaded(page));
    const result = { ...resultOf("lab.yaml --report report.html"), lab: id };
    const report = await open(`file://${file("report.html")}`);
    await assertFigures(report, result);
    const flows = await cellsOf(report, "#flows tr:has(td)");
    assert.equal(flows.length, Math.min(200, result.flows.length));
    flows.forEach((row, index) =>
      assertShows(row[3], result.flows[index].goodput_bps, `${id} ${row[0]}`),
    );
    assert.ok(Number(sh("wc -c < report.html")) < 1.5e6, id);
    await report.close();

    // Flows without a size play for ever.
    if (result.flows.every((flow) => flow.finished)) await playToEnd(page);
    else await press(page, "Pause");
    await assertFigures(page, result);
    await page.goto(url);
  }
});

test("a lab that was changed as it played shows the run from the start beside it", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR lab open incast-untuned")).url);
  await page.getByText("all hold").waitFor();
  assert.equal(await page.getByText("✓ met").count(), 0);
  await until(
    () => clock(page),
    (ns) => ns > 30e6,
  );
  await press(page, "Pause");
  await slide(page, `${CLASS}.ecn.min`, "Left", "40KB");
  await slide(page, `${CLASS}.ecn.probability`, "Right", "20%");
  await page.locator(".changes", { hasText: "probability=20%" }).waitFor();
  await goalIs(page, "met").catch(() => goalIs(page, "unmet"));
  file("tuned.yaml", await downloaded(page));
  await assertFigures(page, resultOf("tuned.yaml"));
  await page.locator("[data-run=live]", { hasText: "since the change" }).waitFor();
});

test("each port's finding has its own count, and a solved lesson no word of drops", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn headroom")).url);
  await until(
    () => counter(page, "drops"),
    (drops) => drops > 500,
  );
  await press(page, "Pause");
  await page.getByLabel("Replay").and(page.locator(":enabled")).waitFor();
  const text = await page.locator(".finding[data-kind=headroom_short]").textContent();
  const counts = [...text.matchAll(/(\d+) frames were dropped/g)].map((match) => Number(match[1]));
  assert.equal(counts.length, 3);
  assert.equal(counts[0] + counts[1] + counts[2], await counter(page, "drops"));

  await useSolution(page);
  await goalIs(page, "met");
  await page.locator(".warning", { hasText: "full frames fit" }).waitFor();
  assert.doesNotMatch(await page.locator("#advice").textContent(), /dropped/);
});

test("an ended lab is replayed, and its pin lies on the same run again", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR lab open training")).url);
  await playToEnd(page);
  const end = await clock(page);
  await page.getByLabel("Replay").press("ArrowLeft");
  assert.ok((await clock(page)) < end);

  await press(page, "Pin");
  await press(page, "Again");
  await page.locator(".clock", { hasText: "ended" }).waitFor();
  await assertFigures(page, resultOf("training"), "pinned");
  await page.locator("[data-row=stalls] .ghost").first().waitFor({ state: "attached" });
  for (const row of ["depth", "flows"]) {
    const [pinned, live] = await Promise.all(
      [".ghost", "path[class^=line]"].map((selector) =>
        page.locator(`[data-row=${row}] ${selector}`).evaluateAll((all) => {
          const boxes = all.map((path) => path.getBBox());
          return Math.max(...boxes.map((box) => box.x + box.width));
        }),
      ),
    );
    assert.ok(pinned > 0 && Math.abs(pinned - live) < 1, `${row}: ${pinned} and ${live}`);
  }
});

test("a goal that is met over a dead network offers a restart", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn deadlock")).url);
  await until(
    () => page.locator(".tank.paused").count(),
    (count) => count === 4,
  );
  await page.locator(".control").getByText("directly", { exact: true }).click();
  await goalIs(page, "met");
  await press(page, "Restart it");
  await page.getByRole("button", { name: "Restart it" }).waitFor({ state: "hidden" });
  await holds(() => counter(page, "goodput_bps"));
});

test("the plots show stalled flows, credit stalls, delay and the queue in a VoQ", async (t) => {
  const [open, { url }] = [await browse(t), await start(t, "$WEIR learn")];
  const storm = await open(`${url}#lesson/pause-storm`);
  await until(
    () => clock(storm),
    (ns) => ns > 9e6,
  );
  assert.equal((await plotted(storm, "flows", "bystander h1→h3")).at(-1), 0);
  await rises(storm, "delay", "s1 → h5", 100_000);

  const credits = await open(`${url}#lesson/credits`);
  await credits.locator("[data-row=stalls]", { hasText: "No credit" }).waitFor();
  assert.doesNotMatch(await credits.locator("#stage").innerText(), /pause/i);
  await credits.close();

  const scheduled = await open(`${url}#lesson/scheduled`);
  await useSolution(scheduled);
  await goalIs(scheduled, "met");
  await rises(scheduled, "depth", "leaf1 → VoQ", 100_000);
});

test("ECN's lines stay apart when they are lowered, and the deepest queue has a tank", async (t) => {
  const [open, { url }] = [await browse(t), await start(t, "$WEIR learn")];
  const page = await open(`${url}#lesson/dcqcn`);
  await slide(page, `${CLASS}.ecn.min`, "Left", "20KB");
  await slide(page, `${CLASS}.ecn.max`, "Left", "100KB");
  await holds(async () => {
    const lines = await page
      .locator(".tank.out hr")
      .evaluateAll((all) => all.map((rule) => parseFloat(rule.style.bottom)));
    return lines[0] - lines[1] > 25 && lines[0] <= 100;
  });
  await page.close();

  sh(
    "$WEIR lab run fat-tree --set host.congestion_control=none --set switch.classes.roce.limit.static=100KB --report report.html 2>&1",
  );
  const report = await open(`file://${file("report.html")}`);
  await report.locator(".tank.pausing").first().waitFor();
  const packed = Buffer.from(
    JSON.parse(await report.locator("#start").textContent()).samples,
    "base64",
  );
  const queues = JSON.parse(gunzipSync(packed)).flatMap((sample) => sample.queues);
  const deepest = Math.max(...queues.map((queue) => queue.depth_bytes));
  const amounts = await report.locator(".tank.out .amount").allTextContents();
  assert.ok(
    amounts.some((amount) => parseFloat(amount) * (UNITS[amount.at(-2)] ?? 1) > 0.89 * deepest),
    String(amounts),
  );
});

test("a report names when measuring began, and runs without its profile's file", async (t) => {
  file(
    "mine.yaml",
    "classes: { roce: { priority: 3, match: { dscp: [26] }, lossless: true, limit: { static: 77KB } } }",
  );
  const result = resultOf(
    `slow-receiver --set switch.profile=${file("mine.yaml")} --report report.html`,
  );
  sh("rm mine.yaml");
  const page = await (await browse(t))(`file://${file("report.html")}`);
  await page.locator("[data-run=whole]", { hasText: "rate and delay from" }).waitFor();
  await assertFigures(page, result);
  file("again.yaml", await downloaded(page));
  assert.deepEqual(resultOf("again.yaml").totals, result.totals);
});
