// The row of figures above the plots.

import { html, set, write } from "#dom";
import { bytes, count, rate } from "#format";
import { deepest, mean, totalRate } from "#recording";

/** @typedef {Counts & { rate: number, depth: number }} Figures */

/** @type {[key: keyof Figures, label: string, format: (value: number) => string][]} */
const TILES = [
  ["rate", "All flows", rate],
  ["depth", "Deepest queue", bytes],
  ["drops", "Dropped", count],
  ["retransmitted_frames", "Sent again", count],
  ["pause_frames", "Pauses", count],
  ["ecn_marks", "ECN marks", count],
  ["cnps", "CNPs", count],
  ["credit_updates", "Credits", count],
  ["trims", "Trims", count],
  ["grants", "Grants", count],
];

/** @type {(keyof Counts)[]} What only some fabrics have. While one counts, idle CNPs make way. */
const SIGNALS = ["credit_updates", "trims", "grants"];

/**
 * @param {Sample[]} samples Those to take the means of
 * @param {Counts} counts
 * @returns {Figures}
 */
export function figuresOf(samples, counts) {
  return { ...counts, rate: mean(samples, totalRate), depth: mean(samples, deepest) };
}

export class Counters {
  #tiles = TILES.map(([key, label, format]) => {
    const [value, pinned] = [html("b"), html("small")];
    const tile = html("div", { "data-counter": key }, html("span", {}, label), value, pinned);
    return { key, format, value, pinned, tile };
  });
  #period = html("p");
  element = html(
    "section",
    { id: "counters", "aria-label": "Counters" },
    ...this.#tiles.map((it) => it.tile),
    this.#period,
  );

  /**
   * @param {Figures} figures
   * @param {string} period What the counts cover
   * @param {Figures} [pinnedFigures]
   */
  show(figures, period, pinnedFigures) {
    write(this.#period, period);
    const counts = (/** @type {keyof Figures} */ key) =>
      figures[key] > 0 || (pinnedFigures?.[key] ?? 0) > 0;
    /** @type {(keyof Figures)[]} */
    const optional = SIGNALS.some(counts) ? [...SIGNALS, "cnps"] : SIGNALS;
    for (const { key, format, value, pinned, tile } of this.#tiles) {
      tile.hidden = optional.includes(key) && !counts(key);
      write(value, format(figures[key]));
      write(pinned, pinnedFigures ? `pinned ${format(pinnedFigures[key])}` : "");
      set(tile, { class: key === "drops" && figures.drops > 0 && "bad" });
    }
  }
}
