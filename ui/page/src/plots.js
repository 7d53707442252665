// Draws the rows of `traces` on one time axis. Lines are SVG, and all words are HTML beside them.

import { fill, html, rem, set, svg, write } from "#dom";
import { bytes, roundUp, time, timeUnit } from "#format";
import { shiftOf } from "#pin";
import { isUnwatched } from "#recording";
import { rowsOf } from "#traces";

/** @typedef {import("#traces").Row} Row */
/** @typedef {import("#traces").Line} Line */
/**
 * @typedef {object} Scene
 * @property {import("#recording").Recording} recording
 * @property {[number, number]} range In nanoseconds
 * @property {import("#pin").Pin} [pin]
 * @property {number} [cursor] The moment that the topology and tanks show
 * @property {number} [measureFrom]
 */
/**
 * Lines, with the start of their first sample and the end of each, from 0 to 1 across the plot.
 * @typedef {{ lines: Line[], xs: number[] }} Series
 */

/** The drawing's width and height in SVG units, which are stretched to fit. */
const SIZE = 1000;
const MOST_NAMED_CHANGES = 3;
/** A sample that is wider than this share of the plot is a mean that nobody watched. */
const WIDE = 0.1;

/**
 * Keeps the last two parts of each key.
 * @param {string} assignments
 */
const shortKeys = (assignments) => assignments.replace(/(^| )[^ =]*\.([^. =]+\.[^. =]+=)/g, "$1$2");

/**
 * @param {Row["kind"]} kind
 * @param {Line["values"]} values
 * @param {number[]} xs
 * @param {(value: number) => number} heightOf From 0 to 1
 */
function outline(kind, values, xs, heightOf) {
  /** @type {(x: number, value: number) => string} */
  const at = (x, value) => `${(x * SIZE).toFixed(1)} ${((1 - heightOf(value)) * SIZE).toFixed(0)}`;
  let [path, isOpen] = ["", false];
  values.forEach((value, index) => {
    const [start = 0, end = 0] = [Math.max(xs[index] ?? 0, -0.01), xs[index + 1]];
    if (value === null || end < 0 || start > 1) return void (isOpen = false);
    const isWide = end - start > WIDE;
    if (kind === "count" || kind === "lanes") {
      if (value > 0)
        path += `M${at(start, 0)}L${at(start, value)} ${at(end, value)} ${at(end, 0)}z`;
    } else if (isWide && kind === "rate") {
      path += `${isOpen ? "L" : "M"}${at(start, value)}L${at(end, value)}`;
    } else {
      path += isOpen && !isWide ? `L${at(end, value)}` : `M${at(end, value)}h0`;
    }
    isOpen = true;
  });
  return path;
}

/** @param {Series} series */
function peakOf({ lines, xs }) {
  let peak = 0;
  for (const { values } of lines) {
    values.forEach((value, index) => {
      const x = xs[index + 1] ?? 0;
      if (x >= 0 && x <= 1.001) peak = Math.max(peak, value ?? 0);
    });
  }
  return peak;
}

/** One row: its title and scale, its drawing, and its key. */
class Strip {
  #title = html("b");
  #scale = html("small");
  #drawing = svg("svg", {
    viewBox: `0 0 ${SIZE} ${SIZE}`,
    preserveAspectRatio: "none",
    role: "img",
  });
  #key = html("div", { class: "key" });
  #keyText = "";
  band = html("div", { class: "band" }, this.#drawing);
  element = html(
    "div",
    { class: "strip" },
    html("div", { class: "title" }, this.#title, this.#scale),
    this.band,
    this.#key,
  );

  /**
   * @param {Row} row
   * @param {number[]} xs
   * @param {Series} pinned
   */
  show(row, xs, pinned) {
    const { kind, lines, ecn } = row;
    const names = lines.map((line) => line.name);
    if (kind === "lanes")
      names.push(
        ...pinned.lines
          .map((line) => line.name)
          .filter((name) => !names.includes(name))
          .slice(0, Math.max(0, 6 - names.length)),
      );
    const peak = Math.max(peakOf({ lines, xs }), peakOf(pinned));
    // The scale takes in an ECN threshold near the peak, to show why nothing is marked.
    const near = ecn && ecn[0] < 3 * peak ? Math.max(ecn[0], peak) : peak;
    const full = peak > 0 ? roundUp(near * 1.02) : 1;

    /** @type {(line: Line, xs: number[], look: string) => SVGElement | false} */
    const draw = ({ name, values }, xs, look) => {
      const lane = names.length - 1 - names.indexOf(name);
      if (kind === "lanes" && lane === names.length) return false;
      const heightOf = (/** @type {number} */ value) =>
        kind === "lanes" ? (lane + 0.1 + 0.8 * value) / names.length : 0.02 + (0.96 * value) / full;
      return svg("path", {
        class: look,
        "data-name": name,
        d: outline(kind, values, xs, heightOf),
      });
    };
    const rules = (ecn ?? []).filter((level) => level <= full && peak > 0);
    fill(
      this.#drawing,
      ...pinned.lines.map((line) => draw(line, pinned.xs, "ghost")),
      ...rules.map((level) =>
        svg("path", { class: "rule", d: `M0 ${(0.98 - (0.96 * level) / full) * SIZE}H${SIZE}` }),
      ),
      ...lines.map((line, index) =>
        Object.assign(draw(line, xs, `line-${index}`), { values: line.values }),
      ),
    );
    set(this.#drawing, { "aria-label": `${row.title} against time` });
    set(this.element, {
      class: `strip ${kind}`,
      "data-row": row.id,
      style: `flex-grow:${row.weight}`,
    });
    write(this.#title, row.title);
    write(this.#scale, peak === 0 ? "none" : kind === "lanes" ? "" : `0 – ${row.format(full)}`);

    const entries = row.hasKey ? names.map((name, index) => [`line-${index}`, name]) : [];
    if (ecn && rules.length) entries.push(["rule", `ECN ${bytes(ecn[0])}, ${bytes(ecn[1])}`]);
    if (this.#keyText !== (this.#keyText = JSON.stringify(entries))) {
      fill(this.#key, ...entries.map(([look, name]) => html("span", { class: look }, name)));
    }
  }
}

export class Plots {
  /** @type {Map<string, Strip>} */
  #strips = new Map();
  #rows = html("div", { class: "strips" });
  #changes = html("p", { class: "changes" });
  #marks = html("div", { class: "marks" });
  #axis = html("div", { class: "axis" });
  #tip = html("div", { class: "tip", hidden: true });
  element = html(
    "div",
    { class: "plots" },
    this.#changes,
    html("div", { class: "field" }, this.#rows, this.#marks, this.#tip),
    this.#axis,
  );
  /** @type {{ rows: Row[], samples: Sample[], xs: number[] }} */
  #drawn = { rows: [], samples: [], xs: [] };
  /** Of the time axis, in pixels. */
  #width = 0;

  constructor() {
    this.#rows.addEventListener("pointermove", (event) => this.#hover(event));
    this.#rows.addEventListener("pointerleave", () => (this.#tip.hidden = true));
  }

  measure() {
    this.#width = this.#axis.clientWidth;
  }

  /** @param {Scene} scene */
  draw(scene) {
    const { recording, range, pin } = scene;
    const [from, to] = range;
    const shareAt = (/** @type {number} */ at) => (at - from) / (to - from);
    const samples = recording.samples.filter(
      (sample) => sample.at_ns > from && sample.at_ns - sample.length_ns < to,
    );
    const start = (samples[0]?.at_ns ?? 0) - (samples[0]?.length_ns ?? 0);
    const xs = [start, ...samples.map((sample) => sample.at_ns)].map(shareAt);
    const isPinned = (/** @type {string} */ id) =>
      Boolean(pin?.rows[id]?.[0]?.values.some(Boolean));
    const rows = rowsOf(recording, samples, to - from, isPinned);
    this.#drawn = { rows, samples, xs };

    if (rows.map((row) => row.id).join() !== [...this.#strips.keys()].join()) {
      this.#strips = new Map(rows.map(({ id }) => [id, this.#strips.get(id) ?? new Strip()]));
      fill(this.#rows, ...[...this.#strips.values()].map((strip) => strip.element));
    }
    const shift = pin ? shiftOf(pin, range) : 0;
    const pinnedXs = pin?.times.map((at) => shareAt(at + shift)) ?? [];
    for (const row of rows) {
      this.#strips.get(row.id)?.show(row, xs, { lines: pin?.rows[row.id] ?? [], xs: pinnedXs });
    }
    this.#drawAxis(range);
    this.#drawMarks(scene, samples, (at) => Math.max(0, Math.min(1, shareAt(at))));
  }

  /** @param {[number, number]} range */
  #drawAxis([from, to]) {
    const [unit, length] = timeUnit(to);
    const least = (to - from) / Math.max(1, Math.min(8, this.#width / (6 * rem())));
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const ticks = [];
    for (let at = Math.ceil(from / step) * step; at <= to; at += step) {
      const style = `left:${((at - from) / (to - from)) * 100}%`;
      ticks.push(html("span", { style }, `${Number((at / length).toPrecision(9))} ${unit}`));
    }
    fill(this.#axis, ...ticks);
  }

  /**
   * @param {Scene} scene
   * @param {Sample[]} samples
   * @param {(at: number) => number} shareAt
   */
  #drawMarks({ recording, range: [from, to], cursor, measureFrom = 0 }, samples, shareAt) {
    /** @type {(look: string, start: number, end?: number) => HTMLElement} */
    const mark = (look, start, end = start) =>
      html("div", {
        class: look,
        style: `left:${shareAt(start) * 100}%;right:${(1 - shareAt(end)) * 100}%`,
      });
    const changes = recording.setup.marks
      .filter((change) => change.at_ns >= from && change.at_ns <= to)
      .sort((a, b) => a.at_ns - b.at_ns);
    const unwatched = samples.filter(isUnwatched);
    fill(
      this.#marks,
      measureFrom > from && mark("shade", from, measureFrom),
      ...unwatched.map((sample) => mark("shade", sample.at_ns - sample.length_ns, sample.at_ns)),
      ...changes.map((change) => mark("moment", change.at_ns)),
      cursor !== undefined && mark("cursor", cursor),
    );
    const words = [
      measureFrom > from && `Shaded: before measuring began, at ${time(measureFrom)}.`,
      ...unwatched
        .slice(-1)
        .map((sample) => `Shaded: the mean of ${time(sample.length_ns)} in which nobody watched.`),
      ...changes
        .slice(-MOST_NAMED_CHANGES)
        .map((change) => `┆ ${time(change.at_ns)}: ${shortKeys(change.text)}`),
    ];
    write(this.#changes, words.filter(Boolean).join("   "));
  }

  /** @param {PointerEvent} event */
  #hover({ target, clientX, clientY }) {
    const { rows, samples, xs } = this.#drawn;
    const row = rows.find(({ id }) =>
      this.#strips.get(id)?.band.contains(/** @type {Node} */ (target)),
    );
    const [band, field] = [this.#marks, this.#rows].map((element) =>
      element.getBoundingClientRect(),
    );
    if (!band || !field) return;
    const share = (clientX - band.left) / band.width;
    const index = xs.findIndex((x) => x >= share) - 1;
    const sample = samples[index];
    this.#tip.hidden = !row || !sample;
    if (!row || !sample) return;
    const values = row.lines.map(({ name, values }) => {
      const value = values[index] ?? null;
      return `${name}: ${value === null ? "–" : row.format(value)}`;
    });
    write(this.#tip, [time(sample.at_ns), ...values].join("\n"));
    const shift = `translate:${share > 0.5 ? "-105%" : "5%"} ${clientY - field.top > field.height / 2 ? "-100%" : "0"}`;
    set(this.#tip, {
      style: `left:${clientX - field.left}px;top:${clientY - field.top}px;${shift}`,
    });
  }
}
