// The middle of the page: the topology, the tanks and the plots of one recording.

import { html, panel, rem, write } from "#dom";
import { Plots } from "#plots";
import { Tanks } from "#tanks";
import { Topology } from "#topology";

/** @typedef {import("#plots").Scene} Scene */

/** Plots are slow to draw, and get no more than this share of the time. */
const PLOTS_SHARE = 0.3;
const LEAST_PLOT_GAP_MS = 50;

/**
 * @param {string} kind
 * @param {string} text
 */
const swatch = (kind, text) => html("span", {}, html("i", { class: `swatch ${kind}` }), text);

export class Picture {
  #topology = new Topology(() => this.redraw());
  #tanks = new Tanks();
  #plots = new Plots();
  #omitted = html("span");
  /** @type {Scene | undefined} */
  #scene;
  #isStill = false;
  #size = { width: 0, height: 0 };
  #nextPlotAt = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {AbortSignal} signal Ends its life */
  constructor(signal) {
    const lanes = html(
      "p",
      { class: "legend" },
      swatch("load", "load"),
      swatch("paused", "paused"),
    );
    const layers = ["reserved", "shared", "headroom"].map((it) => swatch(it, it));
    this.elements = [
      panel("Network", { id: "network" }, lanes, this.#topology.element),
      panel(
        "Queues",
        { id: "queues" },
        html("p", { class: "legend" }, this.#omitted, ...layers),
        this.#tanks.element,
      ),
      html("section", { id: "plots", "aria-label": "Plots" }, this.#plots.element),
    ];
    const watcher = new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = this.#topology.element;
      this.#size = { width, height };
      this.#tanks.widthInRem = this.#tanks.element.clientWidth / rem();
      this.redraw();
    });
    [this.#topology.element, this.#plots.element].forEach((it) => watcher.observe(it));
    addEventListener("themechange", () => this.redraw(), { signal });
    signal.addEventListener("abort", () => {
      watcher.disconnect();
      clearTimeout(this.#timer);
      this.#plots.dispose();
      this.#scene = undefined;
    });
  }

  /**
   * @param {Scene} scene
   * @param {boolean} isStill Whether nothing more is coming for now
   */
  show(scene, isStill) {
    [this.#scene, this.#isStill] = [scene, isStill];
    this.redraw();
  }

  /** Keeps the plots from getting in the way of a change that is about to be shown. */
  expectChange() {
    this.#nextPlotAt = Math.max(this.#nextPlotAt, performance.now() + 2 * LEAST_PLOT_GAP_MS);
  }

  redraw() {
    if (!this.#scene || !this.#size.width) return;
    const { recording, cursor = Infinity } = this.#scene;
    const sample = recording.samples.findLast((it) => it.at_ns <= cursor);
    this.#topology.show(recording, sample, this.#size);
    this.#tanks.show(recording, sample, this.#topology.chosen);
    write(this.#omitted, this.#tanks.omitted ? `${this.#tanks.omitted} more not shown` : "");
    this.#plots.mark(this.#scene);
    this.#timer ??= setTimeout(() => this.#plot());
  }

  async #plot() {
    const start = performance.now();
    if (start < this.#nextPlotAt) {
      this.#timer = setTimeout(() => this.#plot(), this.#nextPlotAt - start);
      return;
    }
    this.#timer = undefined;
    if (this.#scene) await this.#plots.draw(this.#scene, this.#isStill);
    this.#nextPlotAt =
      start + Math.max((performance.now() - start) / PLOTS_SHARE, LEAST_PLOT_GAP_MS);
  }
}
