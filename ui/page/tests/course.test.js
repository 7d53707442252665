import assert from "node:assert/strict";
import { test } from "node:test";

import {
  browse,
  choose,
  clock,
  control,
  counter,
  downloaded,
  file,
  goalIs,
  grows,
  press,
  rises,
  sh,
  slide,
  start,
  until,
  useSolution,
  figure,
  lessons,
} from "./support.js";

const CLASS = "switch.classes.roce";

test("moving the controls changes the counters and the plots, and meets the goal", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn")).url);
  await page.getByText("Pause and resume").click();
  await goalIs(page, "unmet");
  await grows(page, "drops");
  await rises(page, "drops", "Drops");
  assert.equal(await counter(page, "pause_frames"), 0);

  await choose(page, `${CLASS}.lossless`, "on");
  await page.locator(".lane.paused").waitFor({ state: "attached" });
  await page.locator(".tank.pausing", { hasText: "from h1" }).waitFor();
  await grows(page, "pause_frames");
  await page.locator(".changes", { hasText: "lossless=true" }).waitFor();

  await slide(page, `${CLASS}.limit.static`, "Right", "80KB");
  await slide(page, `${CLASS}.resume_offset`, "Right", "60KB");
  await goalIs(page, "met");
  await page.locator(".tank", { hasText: /XOFF\s80\.?\d*KB.*XON\s20/s }).waitFor();
  await rises(page, "depth", "s1 → h2", 65_000);
  await rises(page, "stalls", "h1 → s1");
  assert.equal(await counter(page, "drops"), 0);
  await page.getByText("Why it works").waitFor();

  file("answer.yaml", await downloaded(page));
  assert.match(sh("$WEIR learn pfc --grade answer.yaml"), /meets the goal/);
  sh("$WEIR lab run answer.yaml 2>&1");
  await page.getByRole("link", { name: "Weir" }).click();
  await page.locator("li", { hasText: "Pause and resume" }).getByText("solved").waitFor();
});

test("every lesson's hints lead to a solution that the page finds met", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn 1")).url);
  for (const { title } of lessons()) {
    await page.getByRole("heading", { name: title, level: 1 }).waitFor();
    await goalIs(page, "unmet");
    await page.locator(".tank").first().waitFor();
    await useSolution(page);
    await goalIs(page, "met");
    await page.getByRole("link", { name: /Next lesson|All lessons/ }).click();
  }
  await until(
    () => page.locator(".solved").count(),
    (count) => count >= 12,
  );
});

test("the page shows credits, trims and grants once there are any", async (t) => {
  const open = await browse(t);
  for (const [lesson, key, row, tank] of [
    ["credits", "credit_updates", "Credits", /room/],
    ["spraying", "trims", "Trims", /ECN/],
    ["scheduled", "grants", "Grants", /granted/],
  ]) {
    const page = await open((await start(t, `$WEIR learn ${lesson}`)).url);
    await goalIs(page, "unmet");
    assert.equal(await figure(page, "grants").isVisible(), false);
    await useSolution(page);
    await figure(page, key).waitFor();
    await page.locator(".tank", { hasText: tank }).first().waitFor();
    await rises(page, key, row);
    await page.close();
  }
});

test("the tanks are those of the queues that matter now", async (t) => {
  const open = await browse(t);
  const spraying = await open((await start(t, "$WEIR learn spraying")).url);
  await spraying.locator(".tank", { hasText: "to h13" }).waitFor();
  await spraying.close();

  // The ring's four queues take the place of one that was deep earlier.
  const deadlock = await open((await start(t, "$WEIR learn deadlock")).url);
  await until(
    () => deadlock.locator(".tank.paused").count(),
    (count) => count === 4,
  );
});

test("each tab has its own lab, which it pauses, steps, pins and restarts", async (t) => {
  const [open, { url }] = [await browse(t), await start(t, "$WEIR learn loss")];
  const [other, page] = [await open(url), await open(url)];
  await grows(page, "drops");
  await page.keyboard.press("Space");
  await page.getByRole("button", { name: "Play" }).waitFor();
  await page.getByLabel("Replay").and(page.locator(":enabled")).waitFor();
  const [paused, step] = [await clock(page), Math.round(400_000 / 30)];
  await page.keyboard.press(".");
  assert.equal(
    await until(
      () => clock(page),
      (ns) => ns > paused,
    ),
    paused + step,
  );
  await page.getByRole("combobox").selectOption({ label: "4 ms a second" });
  await press(page, "Step");
  assert.equal(
    await until(
      () => clock(page),
      (ns) => ns > paused + step,
    ),
    paused + step + 133_333,
  );

  await press(page, "Pin");
  await choose(page, `${CLASS}.lossless`, "on");
  await page.getByRole("row", { name: "PFC off on" }).waitFor();
  await press(page, "Restart");
  await until(
    () => clock(page),
    (ns) => ns === 133_333,
  );
  await page.locator("[data-row=drops] .ghost:not([d=''])").waitFor({ state: "attached" });
  assert.equal(await counter(page, "drops"), 0);

  await other.bringToFront();
  await grows(other, "drops");
  assert.equal(await counter(other, "pause_frames"), 0);
  assert.ok(await control(other, `${CLASS}.lossless`).getByLabel("off").isChecked());
});

test("a tab keeps its settings when the server restarts, and when it is reloaded", async (t) => {
  const server = await start(t, "$WEIR learn loss --listen 9600");
  const page = await (await browse(t))(server.url);
  await choose(page, `${CLASS}.lossless`, "on");
  await goalIs(page, "met");
  await server.stop();
  await page.getByText("Weir does not answer").waitFor();
  await start(t, "$WEIR learn --listen 9600");
  await page.locator("#trouble").waitFor({ state: "hidden" });
  for (const act of [() => {}, () => page.reload()]) {
    await act();
    await grows(page, "pause_frames");
    assert.equal(await counter(page, "drops"), 0);
  }
  await press(page, "Reset");
  await goalIs(page, "unmet");
});

test("traffic, DCQCN and ECN change in a lab that is playing, with check's warnings", async (t) => {
  const lab = "incast-dcqcn --set link.speed=10G --set duration=12ms --set measure_from=0ms";
  const page = await (await browse(t))((await start(t, `$WEIR lab open ${lab}`)).url);
  await grows(page, "cnps");
  await choose(page, "host.congestion_control", "off");
  await slide(page, "traffic.incast.from", "Left", "2");
  await slide(page, "traffic.incast.rate", "Left", "2G");
  // Two flows of 2G on the line, of which 92.6% is payload.
  await until(
    () => counter(page, "goodput_bps", "whole"),
    (goodput) => Math.abs(goodput - 3.7) < 0.02,
  );

  await slide(page, `${CLASS}.ecn.min`, "Right", "500KB");
  await control(page, `${CLASS}.ecn.max`).getByText("500KB").waitFor();
  await choose(page, `${CLASS}.ecn`, "off");
  await control(page, `${CLASS}.ecn.min`).locator("input:disabled").waitFor();
  await choose(page, `${CLASS}.ecn`, "on");
  await control(page, `${CLASS}.ecn.min`).getByText("500KB").waitFor();
  await slide(page, `${CLASS}.headroom`, "Left", "0B");
  await page.locator(".warning[data-kind=headroom-short]").waitFor();
});

test("names stay text in the page and in a report, which needs no other file", async (t) => {
  const [name, flow] = ["<u>c&amp;</u>", "</script><img src=x onerror=alert(1)>"];
  const own = {
    priority: 4,
    match: { dscp: [32] },
    lossless: true,
    limit: { static: "50KB" },
    headroom: "1KB",
  };
  const lab = {
    description: flow,
    topology: { star: { hosts: 3 } },
    switch: { classes: { [name]: own } },
    traffic: { [flow]: { from: "h1", to: "h3", class: name }, other: { from: "h2", to: "h3" } },
    duration: "300us",
    expect: ["totals.drops == 0"],
  };
  file("<u>lab.yaml", JSON.stringify(lab));
  sh(
    "$WEIR lab run '<u>lab.yaml' --seed 7 --set link.cable=100m --report report.html --json > results.json 2>&1 || test $? = 1",
  );
  const open = await browse(t);
  const { url } = await start(t, "$WEIR lab open '<u>lab.yaml'");
  for (const address of [url, `file://${file("report.html")}`]) {
    const page = await open(address);
    await page.locator(".key", { hasText: `s1 → h3 ${name}` }).waitFor();
    await page.locator(".key", { hasText: flow }).waitFor();
    await page.locator(".tank", { hasText: name }).first().waitFor();
    await page.locator(".finding").first().waitFor();
    assert.match(await page.locator("h1").textContent(), /<u>lab/);
    assert.equal(await page.locator("img, u").count(), 0);
    if (address === url) continue;

    const { totals } = JSON.parse(sh("sed 1d results.json | sed '/^}/q'"));
    assert.equal(await counter(page, "drops", "whole"), totals.drops);
    await page.getByRole("heading", { name: "Failed" }).waitFor();
    await page.locator("[data-row=depth] .band").hover();
    await page.locator(".tip", { hasText: `s1 → h3 ${name}` }).waitFor();
    file("again.yaml", await page.locator("#settings pre").first().textContent());
    assert.deepEqual(
      JSON.parse(sh("$WEIR lab run again.yaml --json 2>/dev/null || true")).totals,
      totals,
    );
  }
});

test("the theme follows the system, and a change of it is kept", async (t) => {
  const page = await (
    await browse(t, { colorScheme: "dark" })
  )((await start(t, "$WEIR learn")).url);
  const brightness = () =>
    page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)));
  await page.getByRole("button", { name: "Light" }).waitFor();
  assert.ok((await brightness()) < 50);
  await press(page, "Light");
  await page.reload();
  await page.getByRole("button", { name: "Dark" }).waitFor();
  assert.ok((await brightness()) > 200);
});
