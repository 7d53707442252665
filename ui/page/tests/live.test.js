import assert from "node:assert/strict";
import { test } from "node:test";

import {
  SWITCH,
  browse,
  cable,
  choose,
  control,
  counter,
  downloaded,
  file,
  flood,
  grows,
  plotted,
  rises,
  sh,
  slide,
  start,
  until,
} from "./support.js";

const shown = (topic) => JSON.parse(sh(`$WEIR show ${topic} --json`));

test("a slider changes a switch on veth, and the page outlives a restart", async (t) => {
  cable();
  const first = await start(t, SWITCH);
  flood(t);
  const page = await (await browse(t))(first.url);
  await page.locator(".tank.in", { hasText: "from p1" }).waitFor();
  await page.locator(".lane.paused").waitFor({ state: "attached" });
  await page.locator(".finding").first().waitFor();
  assert.equal(await counter(page, "ecn_marks"), 0);
  assert.doesNotMatch(page.url(), /token/);

  await slide(page, "classes.roce.ecn.max", "Left", "40KB");
  await grows(page, "ecn_marks");
  await rises(page, "ecn_marks", "Marks");
  await until(
    () => shown("config").classes.roce.ecn,
    (ecn) => ecn.min === "40KB" && ecn.max === "40KB",
  );
  assert.ok(shown("queues").queues.some((queue) => queue.port === "p2" && queue.ecn_marks > 0));
  file("saved.yaml", await downloaded(page));
  assert.deepEqual(JSON.parse(sh("$WEIR apply saved.yaml --dry-run --json")).changes, []);

  sh("$WEIR set classes.roce.limit.static=123KB");
  await control(page, "classes.roce.limit.static").getByText("123KB").waitFor();
  await page.locator(".changes", { hasText: "limit.static=123KB" }).waitFor();
  await slide(page, "buffer.shared", "Right", "16MB");
  await until(
    () => shown("config").buffer.shared,
    (size) => size === "16MB",
  );

  await first.stop();
  await page.getByText("Weir does not answer").waitFor();
  await start(t, `env WEIR_TOKEN=another ${SWITCH}`);
  await page.locator("#trouble").waitFor({ state: "hidden" });
  await control(page, "classes.roce.limit.static").getByText("200KB").waitFor();
  await grows(page, "pause_frames");

  await choose(page, "classes.roce.lossless", "off");
  await page.getByText("Not changed: enter the token").waitFor();
  assert.ok(await control(page, "classes.roce.lossless").getByLabel("on").isChecked());
  const field = await page.getByLabel("Token for changes").boundingBox();
  assert.ok(field.y >= 0 && field.y + field.height < page.viewportSize().height);
  await page.getByLabel("Token for changes").fill("another");
  await page.keyboard.press("Enter");
  await until(
    () => shown("config").classes.roce.lossless,
    (isLossless) => isLossless === false,
  );
});

test("a standing lab shows its programs' traffic, and takes changes", async (t) => {
  const name = `--name page-${process.pid}`;
  const { url } = await start(t, `$WEIR lab up iperf --foreground --listen 9601 ${name}`);
  const page = await (await browse(t))(url);
  sh(`for n in 1 2; do $WEIR lab exec ${name} h4 -- iperf3 -s -D -p 520$n; done; sleep 1
      for n in 1 2; do $WEIR lab exec ${name} h$n -- iperf3 -c h4 -p 520$n --dscp 26 -t 300 >/dev/null 2>&1 & done`);
  await page.locator(".tank", { hasText: "to h4" }).first().waitFor();
  await grows(page, "pause_frames");
  await rises(page, "flows", "from h1", 1e6);

  // A hidden tab asks for nothing, and the plots then give that time's mean.
  await page.route("**/view?*", (route) => route.abort());
  await page.waitForTimeout(5000);
  await page.unroute("**/view?*");
  await page.locator(".changes", { hasText: "nobody watched" }).waitFor();
  const rates = await plotted(page, "flows", "from h1");
  assert.ok(
    rates.slice(rates.findIndex((rate) => rate > 1e6)).every((rate) => rate > 0),
    String(rates),
  );

  await slide(page, "link.cable", "Right", "10km");
  await page.locator(".changes", { hasText: "cable=10km" }).waitFor();
  await choose(page, "switch.classes.roce.lossless", "off");
  await page.locator(".changes", { hasText: "lossless=false" }).waitFor();
  await grows(page, "drops");
});
