// A student's work outlives tabs, reloads, slips and the server.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  browse,
  choose,
  clock,
  control,
  downloaded,
  file,
  goalIs,
  holds,
  press,
  sh,
  slide,
  start,
  useSolution,
} from "./support.js";

const LOSSLESS = "switch.classes.roce.lossless";
const isOn = (page) => control(page, LOSSLESS).getByLabel("on").isChecked();
const card = (page, name) => page.locator(`.cards a[href="#lesson/${name}"]`);

async function solve(page) {
  await choose(page, LOSSLESS, "on");
  await goalIs(page, "met");
}

test("a solved lesson opens solved, in a new tab of a new server", async (t) => {
  const [open, first] = [await browse(t), await start(t, "$WEIR learn loss")];
  const before = await open(first.url);
  await solve(before);
  await choose(before, LOSSLESS, "off");
  await goalIs(before, "unmet");
  await before.close();
  const beside = await start(t, "$WEIR learn");
  assert.notEqual(new URL(beside.url).port, new URL(first.url).port);
  await Promise.all([first.stop(), beside.stop()]);

  const page = await open((await start(t, "$WEIR learn")).url);
  await card(page, "loss").getByText("✓ solved").click();
  await goalIs(page, "met");
  file("answer.yaml", await downloaded(page));
  assert.match(sh("$WEIR learn loss --grade answer.yaml"), /meets the goal/);
});

test("the pin, the hints and the speed outlive a reload, and Back and Forward", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn")).url);
  await card(page, "loss").click();
  await holds(() => clock(page));
  await press(page, "Pin");
  await press(page, "Hint");
  await page.getByRole("combobox").selectOption({ label: "4 ms a second" });
  const backAndForward = async () => {
    await page.goBack();
    await card(page, "loss").waitFor();
    await page.goForward();
  };
  for (const leave of [() => page.reload(), backAndForward]) {
    await leave();
    await page.getByRole("button", { name: "Unpin" }).waitFor();
    await page.locator("[data-run=pinned]").waitFor();
    assert.equal(await page.locator(".hints li").count(), 1);
    assert.equal(await page.getByRole("combobox").inputValue(), "4000000");
  }
});

test("a double click on Next lesson loses nothing, and Reset can be undone", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn")).url);
  await card(page, "pfc").click();
  await choose(page, LOSSLESS, "on");
  await page.locator(".changes", { hasText: "lossless=true" }).waitFor();
  await page.goBack();
  await card(page, "loss").click();
  await solve(page);
  await page.getByRole("link", { name: "Next lesson" }).dblclick({ delay: 100 });
  await page.getByRole("heading", { name: "Pause and resume" }).waitFor();
  await goalIs(page, "unmet");
  assert.ok(await isOn(page));
  assert.equal(await page.locator(".hints li").count(), 0);

  await press(page, "Reset");
  await holds(async () => !(await isOn(page)));
  await page.reload();
  await press(page, "Undo");
  await holds(() => isOn(page));
});

test("an answer counts only for the lesson that it solved, whatever its file is called", async (t) => {
  const [open, loss] = [await browse(t), sh("$WEIR learn loss --show")];
  const visit = async (text, action) => {
    file("01.yaml", text);
    const server = await start(t, "$WEIR learn 01.yaml");
    const page = await open(server.url.split("#")[0]);
    await card(page, "01").waitFor();
    await action(page);
    await page.close();
    await server.stop();
  };
  const marks = (page) => page.locator(".solved").allTextContents();
  await visit(loss, async (page) => {
    await card(page, "01").click();
    await solve(page);
  });
  await visit(`${loss}seed: 7\n`, async (page) => {
    assert.deepEqual(await marks(page), ["changed since you solved it"]);
  });
  await visit(sh("$WEIR learn pfc --show"), async (page) => {
    assert.deepEqual(await marks(page), []);
    await card(page, "01").click();
    await goalIs(page, "unmet");
    assert.ok(!(await isOn(page)));
  });
  await visit(loss, async (page) => assert.deepEqual(await marks(page), ["✓ solved"]));
});

test("a hint too many changes nothing, and the course's file shows the solution's use", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn pfc")).url);
  await choose(page, LOSSLESS, "on");
  const { x, y } = await page.getByRole("button", { name: "Hint" }).boundingBox();
  for (let clicks = 0; clicks < 8; clicks++) await page.mouse.click(x + 10, y + 10);
  await page.getByRole("button", { name: "No more hints" }).waitFor();
  await goalIs(page, "unmet");
  assert.equal(await page.locator(".solution").count(), 0);

  await useSolution(page);
  await goalIs(page, "met");
  await page.getByRole("link", { name: "Weir" }).click();
  await card(page, "pfc").getByText("with the solution").waitFor();
  await card(page, "loss").click();
  await solve(page);
  await page.goBack();
  await page.getByLabel("Your name").fill('A "B": ü');
  file("course.yaml", await downloaded(page, "Hand in"));
  sh("$WEIR learn --grade course.yaml --csv marks.csv || test $? = 1");
  assert.match(sh("cat marks.csv"), /,"A ""B"": ü",1,1,solved,with solution,not tried,/);
});

test("a lab's new settings win over the tab's old changes, which are named", async (t) => {
  const [key, command] = ["link.cable", "$WEIR lab open incast --listen 9600"];
  const first = await start(t, command);
  const page = await (await browse(t))(first.url);
  await slide(page, key, "Right", "1km");
  await page.locator(".changes", { hasText: "cable=1km" }).waitFor();
  await first.stop();
  await start(t, `${command} --set ${key}=30m`);
  await page.getByText("your changes are set aside: link.cable=1km").waitFor();
  await page.reload();
  await control(page, key).getByText("30m").waitFor();
  assert.match(await downloaded(page), /cable: 30m/);
});

test("a goal check that fails is tried again, and its error goes", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn loss")).url);
  await goalIs(page, "unmet");
  await page.route("**/goal", (route) => route.abort());
  await choose(page, LOSSLESS, "on");
  await page.getByText("trying again").waitFor();
  await page.unroute("**/goal");
  await goalIs(page, "met");
  assert.equal(await page.getByText("trying again").count(), 0);
});

test("Space pauses after a button was clicked, and does not repeat it", async (t) => {
  const page = await (await browse(t))((await start(t, "$WEIR learn loss")).url);
  await holds(() => clock(page));
  await press(page, "Pin");
  await page.keyboard.press("Space");
  await page.getByRole("button", { name: "Play" }).waitFor();
  await page.getByRole("button", { name: "Unpin" }).waitFor();
});
