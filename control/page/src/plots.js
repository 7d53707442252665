// Draws the rows of `traces` on one time axis, with plotly.js.

import { fill, html, rem } from "#dom";
import { roundUp, timeUnit } from "#format";
import { rowsOf } from "#traces";

/** @typedef {import("#recording").Recording} Recording */
/** @typedef {import("#traces").Row} Row */
/**
 * @typedef {object} Scene
 * @property {Recording} recording
 * @property {[number, number]} range In nanoseconds
 * @property {import("#pin").Pin} [pin]
 * @property {number} [cursor] The moment that the topology and tanks show
 */

/** @type {Plotly.Dash[]} */
const DASHES = ["solid", "dash", "dashdot", "longdash", "dot", "longdashdot"];
const GAP = 0.028;

/**
 * Plotly reads a little HTML in its labels.
 * @param {string} text
 */
const plain = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("%{", "%&#123;");

/**
 * Keeps the last two parts of each key.
 * @param {string} assignments
 */
const shortKeys = (assignments) => assignments.replace(/(^| )[^ =]*\.([^. =]+\.[^. =]+=)/g, "$1$2");

/**
 * A sample holds only a few frames of each flow, so its rate is taken over the last five.
 * @param {number[]} values
 */
const smoothed = (values) =>
  values.map((_, index) =>
    values
      .slice(Math.max(0, index - 4), index + 1)
      .reduce((sum, it, _, all) => sum + it / all.length, 0),
  );

/** Collects one drawing's traces and decorations. */
class Figure {
  /** @type {Partial<Plotly.PlotData>[]} */
  data = [];
  /** @type {Partial<Plotly.Shape>[]} */
  shapes = [];
  /** @type {Record<string, Partial<Plotly.LayoutAxis>>} */
  axes = {};
  /**
   * Labels beside the plots, which are far quicker as HTML.
   * @type {HTMLElement[]}
   */
  labels = [];
  #style = getComputedStyle(document.documentElement);

  /**
   * @param {Scene} scene
   * @param {boolean} isStill Whether it will stay long enough to be hovered over
   */
  constructor(scene, isStill) {
    const [from, to] = scene.range;
    this.scene = scene;
    this.isStill = isStill;
    this.samples = scene.recording.samples.filter((it) => it.at_ns >= from);
    const [unit, unitLength] = timeUnit(to);
    this.unit = unit;
    this.unitLength = unitLength;
  }

  /** @param {string} name */
  colour(name) {
    return this.#style.getPropertyValue(`--${name}`);
  }

  /**
   * @param {string} kind
   * @param {number} height From 0 at the bottom to 1
   * @param {import("#dom").Child[]} content
   */
  label(kind, height, ...content) {
    this.labels.push(html("div", { class: kind, style: `top:${(1 - height) * 100}%` }, ...content));
  }

  /**
   * @param {Row} row
   * @param {string} suffix Of its axis's name
   * @param {[number, number]} domain
   */
  addRow(row, suffix, domain) {
    const { samples, scene } = this;
    const [bottom, top] = domain;
    const axis = /** @type {"y"} */ (`y${suffix}`);
    const ghosts = row.hasLanes || !scene.pin ? [] : row.lines;
    const pinned = scene.pin?.samples ?? [];
    const read = (
      /** @type {Sample[]} */ all,
      /** @type {import("#traces").Line} */ { measure },
    ) => (row.isRate ? smoothed(all.map(measure)) : all.map(measure));
    const values = [
      ...row.lines.flatMap((it) => read(samples, it)),
      ...ghosts.flatMap((it) => read(pinned, it)),
    ];
    const peak = values.reduce((a, b) => Math.max(a, b), 0);
    // A line that is nearly in sight says why nothing crosses it.
    const lowest = row.rules?.[0]?.[1] ?? 0;
    const near = lowest < 3 * peak ? Math.max(lowest, peak) : peak;
    const full = row.hasLanes ? Math.max(1, row.lines.length) : peak > 0 ? roundUp(near * 1.02) : 1;
    this.axes[`yaxis${suffix}`] = {
      domain,
      range: [-full / 50, full],
      visible: false,
      fixedrange: true,
    };
    this.labels.push(
      html("div", { class: "band", style: `top:${(1 - top) * 100}%;bottom:${bottom * 100}%` }),
    );
    const scale = !row.hasLanes && html("small", {}, peak > 0 ? `0 – ${row.format(full)}` : "none");
    this.label("title", (top + bottom) / 2, html("b", {}, row.title), scale);

    const x = samples.map((it) => it.at_ns / this.unitLength);
    for (const ghost of ghosts) {
      const shift = scene.range[0] - (scene.pin?.range[0] ?? 0);
      const times = pinned.map((it) => (it.at_ns + shift) / this.unitLength);
      const line = { color: this.colour("ghost"), width: rem() / 4, simplify: false };
      this.data.push({
        x: times,
        y: read(pinned, ghost),
        yaxis: axis,
        mode: "lines",
        line,
        name: "pinned",
        hoverinfo: "skip",
      });
    }
    row.lines.forEach((line, index) => {
      const [name, y] = [line.name, read(samples, line)];
      const hover = this.isStill && {
        text: y.map((it) => plain(`${name}: ${row.format(it)}`)),
        hoverinfo: /** @type {const} */ ("text"),
      };
      const trace = {
        x,
        y,
        yaxis: axis,
        name: plain(name),
        mode: /** @type {const} */ ("lines"),
        ...hover,
      };
      if (row.hasLanes) this.#addLane(trace, row.lines.length - 1 - index, name, domain, full);
      else this.#addLine(trace, row, index);
    });
    if (!row.hasLanes && !row.isCount) this.#addKey(row, top);
    for (const [text, at] of row.rules?.filter((it) => it[1] <= full) ?? []) {
      const line = { color: this.colour("mark"), width: 1, dash: /** @type {const} */ ("dot") };
      this.shapes.push({
        type: "line",
        xref: "paper",
        x0: 0,
        x1: 1,
        yref: axis,
        y0: at,
        y1: at,
        line,
      });
      this.label(`rule ${text.split(" ")[1]}`, bottom + ((top - bottom) * at) / full, text);
    }
  }

  /**
   * @param {Partial<Plotly.PlotData>} trace
   * @param {Row} row
   * @param {number} index
   */
  #addLine(trace, row, index) {
    if (row.isCount) {
      const color = this.colour(row.title.startsWith("Drops") ? "bad" : "mark");
      this.data.push({
        ...trace,
        fill: "tozeroy",
        line: { color, width: 1, shape: "vh", simplify: false },
      });
    } else {
      const line = {
        color: this.colour(`line-${index}`),
        width: rem() / 7,
        dash: DASHES[index],
        simplify: false,
      };
      this.data.push({ ...trace, line });
    }
  }

  /**
   * A strip that is as full as the link was paused.
   * @param {Partial<Plotly.PlotData>} trace
   * @param {number} floor
   * @param {string} name
   * @param {[number, number]} domain
   * @param {number} lanes
   */
  #addLane(trace, floor, name, [bottom, top], lanes) {
    const [x, shares] = /** @type {[number[], number[]]} */ ([trace.x, trace.y]);
    const color = this.colour("pause");
    const start = (x[0] ?? 0) - (this.samples[0]?.length_ns ?? 0) / this.unitLength;
    this.data.push({
      ...trace,
      x: [...x, x.at(-1) ?? 0, start, start],
      y: [...shares.map((it) => floor + 0.8 * it), floor, floor, floor + 0.8 * (shares[0] ?? 0)],
      fill: "toself",
      fillcolor: color,
      hoveron: "points",
      line: { color, width: 0.5, shape: "vh", simplify: false },
    });
    this.label("lane", bottom + ((top - bottom) * (floor + 0.4)) / lanes, name);
  }

  /**
   * @param {Row} row
   * @param {number} top
   */
  #addKey({ lines }, top) {
    const entries = lines.map(({ name }, index) =>
      html("span", { class: `line-${index}`, title: name }, name),
    );
    this.label("key", top, ...entries);
  }
}

export class Plots {
  #canvas = html("div", { class: "canvas", role: "img", "aria-label": "Plots against time" });
  #labels = html("div", { class: "labels" });
  #marks = html("div", { class: "labels" });
  element = html("div", { class: "plots" }, this.#labels, this.#canvas, this.#marks);
  /**
   * Of the time axis as it was last drawn.
   * @type {[number, number]}
   */
  #range = [0, 1];

  /**
   * @param {Scene} scene
   * @param {boolean} isStill
   */
  async draw(scene, isStill) {
    const figure = new Figure(scene, isStill);
    const rows = rowsOf(scene.recording, figure.samples, scene.range[1] - scene.range[0]);
    const share = (1 - GAP * (rows.length - 1)) / rows.reduce((sum, it) => sum + it.weight, 0);
    let top = 1;
    rows.forEach((row, index) => {
      const bottom = Math.max(0, top - row.weight * share);
      figure.addRow(row, index ? String(index + 1) : "", [bottom, top]);
      top = bottom - GAP;
    });
    this.#range = scene.range;
    this.mark(scene);

    const [inner, outer] = [this.#labels, this.element].map((it) => it.getBoundingClientRect());
    if (!inner?.width || !outer) return;
    /** @type {Partial<Plotly.Layout>} */
    const layout = {
      width: outer.width,
      height: outer.height,
      margin: {
        l: inner.left - outer.left,
        r: outer.right - inner.right,
        t: inner.top - outer.top,
        b: outer.bottom - inner.bottom,
      },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      font: { color: figure.colour("faint"), size: rem() * 0.85, family: "system-ui, sans-serif" },
      hoverlabel: {
        bgcolor: figure.colour("paper"),
        font: { color: figure.colour("ink"), size: rem() * 0.8 },
      },
      showlegend: false,
      hovermode: "x",
      hoversubplots: "axis",
      dragmode: false,
      shapes: figure.shapes,
      xaxis: {
        range: scene.range.map((it) => it / figure.unitLength),
        anchor: "free",
        position: 0,
        ticksuffix: ` ${figure.unit}`,
        exponentformat: "none",
        nticks: 7,
        showgrid: false,
        zeroline: false,
        ticks: "outside",
        fixedrange: true,
      },
      ...figure.axes,
    };
    this.#labels.replaceChildren(...figure.labels);
    await Plotly.react(this.#canvas, figure.data, layout, {
      staticPlot: !isStill,
      displayModeBar: false,
    });
  }

  /**
   * Draws the changes and the cursor, which need not wait for the plots.
   * @param {Scene} scene
   */
  mark({ recording, range, cursor }) {
    const [from, to] = this.#range;
    const shareAt = (/** @type {number} */ at) => Math.min(1, (at - from) / (to - from));
    const marks = recording.setup.marks.filter(
      (it) => it.at_ns >= from && it.at_ns <= Math.max(range[1], recording.now),
    );
    marks.sort((a, b) => a.at_ns - b.at_ns);
    const changes = marks.map(({ at_ns, text }, index) => {
      const [left, next] = [shareAt(at_ns), marks[index + 1]];
      const style = `left:${left * 100}%;width:${((next ? shareAt(next.at_ns) : 1.25) - left) * 100}%`;
      return html(
        "div",
        { class: "change", style },
        html("span", { title: text }, shortKeys(text)),
      );
    });
    const now =
      cursor !== undefined &&
      html("div", { class: "cursor", style: `left:${shareAt(cursor) * 100}%` });
    fill(this.#marks, ...changes, now);
  }

  dispose() {
    Plotly.purge(this.#canvas);
  }
}
