// The network. Each direction of a link is a lane that widens with its load and is striped while paused.

import { fill, html, rem, set, svg, write } from "#dom";
import { percent, rate, shortened } from "#format";
import { layOut } from "#layout";

/** @typedef {import("#recording").Recording} Recording */
/** @typedef {{ group: SVGElement, stream: SVGElement, about: SVGElement, travelled: number }} Lane */

const MOST_LINKS = 768;

export class Topology {
  #drawing = svg("svg", { role: "group", "aria-label": "The network" });
  element = html("div", { class: "drawing" }, this.#drawing);
  /** @type {Lane[]} */
  #lanes = [];
  /** @type {Map<number, SVGElement>} */
  #switches = new Map();
  /** What the drawing was made for. */
  #basis = "";
  #scale = 1;
  #shownAt = 0;
  /**
   * The switch whose queues alone are wanted.
   * @type {number | undefined}
   */
  chosen;

  /** @param {() => void} onChoice */
  constructor(onChoice) {
    this.onChoice = onChoice;
  }

  /**
   * @param {Recording} recording
   * @param {Sample | undefined} sample
   * @param {{width: number, height: number}} size
   */
  show(recording, sample, { width, height }) {
    const { nodes, links } = recording.setup;
    const basis = JSON.stringify([width, height, links.length, nodes.length < 99 && nodes]);
    if (basis !== this.#basis) this.#build(recording, width, height);
    this.#basis = basis;

    const hasMoved = this.#shownAt !== sample?.at_ns;
    this.#shownAt = sample?.at_ns ?? 0;
    this.#lanes.forEach((lane, index) => {
      const { up = true, utilisation = 0, paused_share: paused = 0 } = sample?.links[index] ?? {};
      const [load, state] = [Math.min(utilisation, 1), !up ? "down" : paused > 0 ? "paused" : ""];
      if (hasMoved) lane.travelled = (lane.travelled + 3 * load) % 1000;
      set(lane.group, { class: `lane ${state} ${load < 0.1 ? "idle" : ""}` });
      set(lane.stream, {
        "stroke-width": (this.#scale * (state === "paused" ? 0.3 : 0.05 + 0.35 * load)).toFixed(1),
        "stroke-dashoffset": state === "paused" ? 0 : -Math.round(lane.travelled),
      });
      const speed = rate(links[index]?.speed_bps ?? 0);
      const news = up
        ? `${percent(load)} of ${speed}, ${recording.stall} ${percent(paused)}`
        : "down";
      write(lane.about, `${recording.linkName(index)}: ${news}`);
    });
    for (const [node, element] of this.#switches) {
      const isDropping = sample?.queues.some((queue) => queue.place[0] === node && queue.drops > 0);
      element.classList.toggle("dropping", isDropping ?? false);
      set(element, { "aria-pressed": String(node === this.chosen) });
    }
  }

  /**
   * @param {Recording} recording
   * @param {number} width
   * @param {number} height
   */
  #build({ setup }, width, height) {
    this.#lanes = [];
    this.#switches.clear();
    if (setup.links.length > MOST_LINKS) {
      const text = `${setup.nodes.length} nodes are too many to draw.`;
      fill(this.#drawing, svg("text", { x: "50%", y: "50%" }, text));
      return;
    }
    const room = Math.sqrt((width * height) / setup.nodes.length);
    this.#scale = Math.min(rem(), room / 4.5, (width * 0.7) / Math.sqrt(setup.nodes.length) ** 1.6);
    const margin = this.#scale * 1.3;
    const places = layOut(setup).map(({ x, y }) => ({
      x: margin * 1.3 + x * (width - 2.6 * margin),
      y: margin + y * (height - 2 * margin),
    }));
    // In a crowded bottom row, every other host stands a step higher.
    const row = places.filter(({ y }) => y > height - margin - 1).sort((a, b) => a.x - b.x);
    if (row.length * 2.4 * this.#scale > width) {
      row.forEach((place, index) => (place.y -= (index % 2) * 1.6 * this.#scale));
    }
    /** @type {Map<string, number>} */
    const parallel = new Map();
    this.#lanes = setup.links.map(({ from, to }) => {
      const earlier = parallel.get(`${from} ${to}`) ?? 0;
      parallel.set(`${from} ${to}`, earlier + 1);
      return this.#lane(
        /** @type {Point} */ (places[from]),
        /** @type {Point} */ (places[to]),
        earlier,
      );
    });
    const isLinked = new Set(setup.links.map((link) => link.from));
    const nodes = setup.nodes.map(
      (node, index) =>
        isLinked.has(index) && this.#node(node, index, /** @type {Point} */ (places[index])),
    );
    fill(this.#drawing, ...this.#lanes.map((lane) => lane.group), ...nodes);
  }

  /**
   * Drawn along the x axis, and turned. Traffic keeps to the right.
   * @param {Point} from
   * @param {Point} to
   * @param {number} earlier Lanes between the same two nodes
   * @returns {Lane}
   */
  #lane(from, to, earlier) {
    const unit = this.#scale;
    const length = Math.hypot(to.x - from.x, to.y - from.y);
    const angle = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
    const [about, stream] = [svg("title"), svg("line", { class: "stream", x2: length })];
    const sign = svg(
      "g",
      { class: "sign", transform: `translate(${length * 0.42}) rotate(${-angle}) scale(${unit})` },
      svg("circle", { r: 0.6 }),
      svg("path", { class: "pause", d: "M-.2-.3v.6M.2-.3v.6" }),
      svg("path", { class: "cross", d: "M-.25-.25l.5.5M.25-.25l-.5.5" }),
    );
    const arrow = svg("path", {
      class: "arrow",
      d: "M0-.1l.45.1l-.45.35z",
      transform: `translate(${length * 0.62}) scale(${unit * 1.2})`,
    });
    const side = unit * (0.22 + 0.9 * earlier);
    const transform = `translate(${from.x} ${from.y}) rotate(${angle}) translate(0 ${side})`;
    const group = svg("g", { transform }, about, stream, arrow, sign);
    return { group, stream, about, travelled: 0 };
  }

  /**
   * @param {Vertex} node
   * @param {number} index
   * @param {Point} place
   */
  #node({ name, role }, index, { x, y }) {
    const label = shortened(name, 8);
    const [width, height] = [Math.max(2, 0.55 * label.length + 0.7), role === "switch" ? 1.9 : 1.4];
    const element = svg(
      "g",
      { class: `node ${role}`, transform: `translate(${x} ${y}) scale(${this.#scale / 16})` },
      svg("title", {}, name),
      svg("rect", {
        x: -8 * width,
        y: -8 * height,
        width: 16 * width,
        height: 16 * height,
        rx: role === "switch" ? 3 : 11,
      }),
      svg("text", {}, label),
    );
    if (role !== "switch") return element;
    element.append(svg("text", { class: "drops", y: 27 }, "✕ drops"));
    const choose = () => {
      this.chosen = this.chosen === index ? undefined : index;
      this.onChoice();
    };
    /** @param {Event} event */
    const keydown = (event) => {
      if (event instanceof KeyboardEvent && event.key === "Enter") choose();
    };
    this.#switches.set(index, element);
    return set(element, {
      role: "button",
      tabindex: 0,
      "aria-description": "Shows only its queues",
      click: choose,
      keydown,
    });
  }
}
