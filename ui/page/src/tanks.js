// The queues as tanks. PFC goes by what a port has brought in, and ECN by what waits to go out.

import { fill, html, set, write } from "#dom";
import { bytes, roundUp } from "#format";
import { heldBy, keyOf } from "#recording";

/** @typedef {import("#recording").Recording} Recording */
/** @typedef {{ queue: QueueSample, isOut: boolean, lately: number, wasStalled: boolean }} Side */
/** @typedef {[label: string, at: number]} Line */

const MOST_TANKS = 14;
/** In rem: a line's label, and what a tank has above and below its vessel. */
const LABEL_HEIGHT = 1.8;
const TRIM_HEIGHT = 4.4;
/** The samples for which a queue that has emptied keeps its tank and its scale. */
const MEMORY = 60;

class Tank {
  #name = html("b");
  #detail = html("span");
  #amount = html("span", { class: "amount" });
  #state = html("span", { class: "state" });
  #spare = html("i", { class: "spare" });
  #layers = ["reserved", "shared", "headroom"].map((layer) => html("i", { class: layer }));
  #lines = [0, 1].map(() => ({ rule: html("hr"), label: html("span", { class: "label" }) }));
  #vessel = html(
    "div",
    { class: "vessel" },
    this.#spare,
    ...this.#layers,
    ...this.#lines.flatMap((line) => [line.rule, line.label]),
  );
  element = html(
    "figure",
    { class: "tank" },
    this.#state,
    this.#vessel,
    html("figcaption", {}, this.#name, this.#detail, this.#amount),
  );

  /**
   * @param {[name: string, detail: string]} caption
   * @param {Side} side
   * @param {number} full
   * @param {number} labelShare Of the vessel's height
   */
  show([name, detail], { queue, isOut }, full, labelShare) {
    const layers = isOut ? [0, queue.depth_bytes, 0] : queue.held_bytes;
    /** @type {(element: HTMLElement, from: number, size: number) => void} */
    const place = (element, from, size) => {
      element.style.bottom = `${((from / full) * 100).toFixed(1)}%`;
      element.style.height = `${((size / full) * 100).toFixed(1)}%`;
    };
    let level = 0;
    this.#layers.forEach((element, index) => {
      place(element, level, layers[index] ?? 0);
      level += layers[index] ?? 0;
    });
    place(this.#spare, queue.limit_bytes, isOut ? 0 : queue.headroom_bytes);

    const lines = linesOf(queue, isOut);
    let ceiling = 1;
    this.#lines.forEach(({ rule, label }, index) => {
      const [text, at] = lines[index] ?? ["", 0];
      rule.hidden = !text || at > full;
      rule.style.bottom = `${((at / full) * 100).toFixed(1)}%`;
      // Labels sit above their lines. The lower one goes below, unless it would hide a shallow fill.
      const isBelow = index > 0 && at / full > 1.5 * labelShare;
      const floor = labelShare * (lines.length - 1 - index);
      ceiling = Math.min(
        ceiling - labelShare,
        Math.max(at / full - (isBelow ? labelShare : 0), floor),
      );
      label.style.bottom = `${(ceiling * 100).toFixed(1)}%`;
      write(label, text && `${text}${at > full ? "↑" : ""}\n${bytes(at)}`);
    });

    const state = stateOf(queue, isOut);
    set(this.element, {
      class: `tank ${isOut ? "out" : "in"} ${state}`,
      title: `${detail} ${name}`,
    });
    write(this.#name, name);
    write(this.#detail, detail);
    write(this.#amount, bytes(level));
    write(this.#state, state === "starved" ? "no credit" : state);
  }
}

/**
 * The thresholds to draw across a tank, from the top down.
 * @param {QueueSample} queue
 * @param {boolean} isOut
 * @returns {Line[]}
 */
function linesOf(queue, isOut) {
  const { ecn_bytes: ecn, xon_bytes: xon, limit_bytes: limit, credit_bytes: credit } = queue;
  if (isOut && ecn)
    return [
      ["ECN max", ecn[1]],
      ["ECN min", ecn[0]],
    ];
  if (isOut && credit) return [["credit", credit[0]]];
  if (isOut)
    return queue.granted_bytes + queue.grants > 0 ? [["granted", queue.granted_bytes]] : [];
  return xon === null
    ? [[credit ? "room" : "limit", limit]]
    : [
        ["XOFF", limit],
        ["XON", xon],
      ];
}

/**
 * @param {QueueSample} queue
 * @param {boolean} isOut
 */
function stateOf(queue, isOut) {
  if (isOut && queue.trims > 0) return "trimming";
  if (queue.drops > queue.trims && (queue.is_busy[isOut ? 1 : 0] || !queue.is_busy[isOut ? 0 : 1]))
    return "dropping";
  if (isOut && queue.paused_share > 0) return queue.credit_bytes ? "starved" : "paused";
  if (isOut) return queue.ecn_marks > 0 ? "marking" : queue.grants > 0 ? "granting" : "";
  return queue.pausing_share > 0 ? "pausing" : "";
}

/**
 * The level at the top of a tank. It changes seldom, so that a line is seen to move.
 * @param {Side} side
 * @param {number} before
 */
function scaleFor({ queue, isOut, lately }, before) {
  const room = isOut
    ? (queue.ecn_bytes?.[1] ?? queue.credit_bytes?.[1] ?? queue.granted_bytes)
    : queue.limit_bytes + Math.min(queue.headroom_bytes, 4 * queue.limit_bytes);
  const needed = Math.max(room, lately, 10_000);
  return needed <= before && needed > before / (isOut ? 2 : 4) ? before : roundUp(needed * 1.05);
}

/** @type {(queue: QueueSample, isOut: boolean) => number} */
const levelOf = (queue, isOut) => (isOut ? queue.depth_bytes : heldBy(queue));

/**
 * Both sides of each queue in the last sample, with what they did in the others.
 * @param {Sample[]} samples
 * @returns {Side[]}
 */
function sidesOf(samples) {
  const pairs = (samples.at(-1)?.queues ?? []).map((queue) =>
    [false, true].map((isOut) => ({ queue, isOut, lately: 0, wasStalled: false })),
  );
  const byKey = new Map(pairs.map((pair) => [pair[0] && keyOf(pair[0].queue), pair]));
  for (const queue of samples.flatMap((sample) => sample.queues)) {
    for (const side of byKey.get(keyOf(queue)) ?? []) {
      side.lately = Math.max(side.lately, levelOf(queue, side.isOut));
      side.wasStalled ||= (side.isOut ? queue.paused_share : queue.pausing_share) > 0;
    }
  }
  return pairs.flat();
}

export class Tanks {
  #empty = html("p", { class: "empty" }, "A tank appears here for each queue that carries data.");
  element = html("div", { class: "tanks" }, this.#empty);
  /** @type {Map<string, { tank: Tank, full: number }>} */
  #shown = new Map();
  /** @type {Recording | undefined} */
  #recording;
  /** In rem. */
  room = { width: 0, height: 0 };
  /** Busy queues that have no tank. */
  omitted = 0;

  /**
   * @param {Recording} recording
   * @param {number} index Of the sample to show
   * @param {number | undefined} chosen The one switch to show
   */
  show(recording, index, chosen) {
    if (recording !== this.#recording) this.#shown.forEach((shown) => (shown.full = 0));
    this.#recording = recording;
    const sides = this.#pick(recording, index, chosen);
    const labelShare = LABEL_HEIGHT / Math.max(this.room.height - TRIM_HEIGHT, 2 * LABEL_HEIGHT);
    const keys = sides.map((side) => `${keyOf(side.queue)} ${side.isOut}`);
    if (keys.join() !== [...this.#shown.keys()].join()) {
      this.#shown = new Map(
        keys.map((key) => [key, this.#shown.get(key) ?? { tank: new Tank(), full: 0 }]),
      );
      const tanks = [...this.#shown.values()].map((shown) => shown.tank.element);
      fill(this.element, ...tanks, !tanks.length && this.#empty);
    }
    const hasSwitches = recording.setup.nodes.filter((node) => node.role === "switch").length > 1;
    const { hasClasses } = recording;
    [...this.#shown.values()].forEach((shown, index) => {
      const side = /** @type {Side} */ (sides[index]);
      const { queue, isOut } = side;
      const detail = [hasSwitches && recording.nameOf(queue.place[0]), hasClasses && queue.class];
      shown.full = scaleFor(side, shown.full);
      const name = queue.port === "VoQ" ? "in VoQ" : `${isOut ? "to" : "from"} ${queue.port}`;
      shown.tank.show([name, detail.filter(Boolean).join(" ")], side, shown.full, labelShare);
    });
  }

  /**
   * The deepest queue, then those that stall, then the fullest, in the order in which frames meet them.
   * @param {Recording} recording
   * @param {number} index
   * @param {number | undefined} chosen
   */
  #pick({ peaks, samples }, index, chosen) {
    const sides = sidesOf(samples.slice(Math.max(0, index - MEMORY), index + 1)).filter(
      ({ queue, isOut }) =>
        queue.place[0] === (chosen ?? queue.place[0]) &&
        (peaks.get(keyOf(queue))?.[Number(isOut)] ?? -1) >= 0,
    );
    const longest = Math.max(3, ...sides.map((side) => Math.min(side.queue.port.length, 10)));
    const most = Math.min(
      MOST_TANKS,
      Math.max(2, Math.floor(this.room.width / (3.6 + 0.3 * longest))),
    );
    const rank = (/** @type {Side} */ { queue, isOut, lately, wasStalled }) => {
      // Far below its limit, a tank would look empty.
      const isVisible = isOut || lately > queue.limit_bytes / 50;
      // A tank keeps its place until another is clearly fuller.
      const isShown = this.#shown.has(`${keyOf(queue)} ${isOut}`);
      return lately * (isVisible ? 1 : 0.1) * (isShown ? 1.5 : 1) * (wasStalled ? 10 : 1);
    };
    const ranked = sides.toSorted((a, b) => rank(b) - rank(a));
    const deepest = Math.max(0, ...sides.map((side) => (side.isOut ? side.queue.depth_bytes : 0)));
    const first = [
      ranked.find((side) => side.isOut && side.queue.depth_bytes >= 0.9 * deepest),
      ranked.find((side) => !side.isOut && side.wasStalled),
    ];
    const kept = new Set([...new Set([...first.filter(Boolean), ...ranked])].slice(0, most));
    this.omitted = sides.length - kept.size;
    const order = (/** @type {Side} */ side) => side.queue.place[0] * 2 + Number(side.isOut);
    return sides.filter((side) => kept.has(side)).sort((a, b) => order(a) - order(b));
  }
}
