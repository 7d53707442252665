// The middle of the page: the topology, the tanks and the plots of one recording.

import { button, fill, html, rem, set, write } from "#dom";
import { loadsTable } from "#loads";
import { Plots } from "#plots";
import { Tanks } from "#tanks";
import { Topology } from "#topology";

/** @typedef {import("#plots").Scene & { runs: import("#counters").Run[] }} Scene */

/** Redraws are spaced out, since figures that change many times a second cannot be read. */
const LOADS_EVERY_MS = 500;

/**
 * @param {string} kind
 * @param {import("#dom").Child} text
 */
const swatch = (kind, text) => html("span", {}, html("i", { class: `swatch ${kind}` }), text);

/**
 * @param {string} title
 * @param {import("#dom").Child[]} legend
 */
const heading = (title, ...legend) =>
  html("div", { class: "legend" }, html("h2", {}, title), ...legend);

export class Picture {
  #topology = new Topology(() => this.#redraw());
  #tanks = new Tanks();
  #plots = new Plots();
  #loads = html("div", {
    class: "loads",
    hidden: true,
    tabindex: 0,
    role: "group",
    "aria-label": "Loads",
  });
  #loadsAt = 0;
  #stall = html("span");
  #omitted = html("span");
  /** @type {Scene | undefined} */
  #scene;
  #isStill = false;
  #size = { width: 0, height: 0 };

  /** @param {AbortSignal} signal Ends the picture's life */
  constructor(signal) {
    const toggle = button(
      "Loads",
      () => {
        this.#topology.element.hidden = this.#loads.hidden;
        this.#loads.hidden = !this.#loads.hidden;
        set(toggle, { "aria-pressed": String(!this.#loads.hidden) });
        this.#loadsAt = 0;
        this.#redraw();
      },
      { "aria-pressed": "false", title: "Each link's load over the run" },
    );
    const layers = ["reserved", "shared", "headroom"].map((layer) => swatch(layer, layer));
    const network = heading("Network", swatch("paused", this.#stall), toggle);
    this.element = html(
      "div",
      { id: "stage", tabindex: 0, role: "group", "aria-label": "The run" },
      html(
        "div",
        { class: "now" },
        html("section", { id: "network" }, network, this.#topology.element, this.#loads),
        html(
          "section",
          { id: "queues" },
          heading("Queues", this.#omitted, ...layers),
          this.#tanks.element,
        ),
      ),
      html("section", { id: "plots", "aria-label": "Plots" }, this.#plots.element),
    );
    const watcher = new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = this.#topology.element;
      if (width) this.#size = { width, height };
      const { clientWidth, clientHeight } = this.#tanks.element;
      this.#tanks.room = { width: clientWidth / rem(), height: clientHeight / rem() };
      this.#plots.measure();
      requestAnimationFrame(() => this.#redraw());
    });
    [this.#topology, this.#tanks, this.#plots].forEach((view) => watcher.observe(view.element));
    signal.addEventListener("abort", () => {
      watcher.disconnect();
      this.#scene = undefined;
    });
  }

  /**
   * @param {Scene} scene
   * @param {boolean} isStill Whether nothing more is coming for now
   */
  show(scene, isStill) {
    [this.#scene, this.#isStill] = [scene, isStill];
    this.#redraw();
  }

  #redraw() {
    if (!this.#scene || !this.#size.width) return;
    const { recording, runs, cursor = Infinity } = this.#scene;
    const index = recording.samples.findLastIndex((sample) => sample.at_ns <= cursor);
    this.#topology.show(recording, recording.samples[index], this.#size);
    this.#tanks.show(recording, index, this.#topology.chosen);
    write(this.#stall, recording.stall);
    write(this.#omitted, this.#tanks.omitted ? `${this.#tanks.omitted} more` : "");
    this.#plots.draw(this.#scene);
    if (
      !this.#loads.hidden &&
      (this.#isStill || performance.now() > this.#loadsAt + LOADS_EVERY_MS)
    ) {
      this.#loadsAt = performance.now();
      fill(
        this.#loads,
        loadsTable(
          recording,
          runs.filter((run) => run.kind !== "pinned"),
        ),
      );
    }
  }
}
