// The table of figures: a row for the live run, for the run from the start, and for a pinned one.

import { fill, html, part, set, write } from "#dom";
import { bytes, count, rate, roughly, time } from "#format";

/** @typedef {Exclude<keyof Figures, "loads">} Key */
/**
 * @typedef {object} Run
 * @property {"live" | "whole" | "pinned"} kind
 * @property {string} name
 * @property {string} period What its figures cover
 * @property {Figures} [figures] Absent while they are being worked out
 */

/** @type {Headline[]} */
const HEADLINES = JSON.parse(part("start").textContent ?? "").headlines;

/** @type {[key: Key, label: string, format: (value: number) => string][]} */
const COLUMNS = [
  ["goodput_bps", "All flows", rate],
  ["queue_peak_bytes", "Deepest queue", bytes],
  ["delay_p99_ns", "p99 delay", time],
  ["drops", "Dropped", count],
  ["retransmitted_frames", "Sent again", count],
  ...HEADLINES.map(
    ({ name, label }) => /** @type {[Key, string, typeof count]} */ ([name, label, count]),
  ),
];

/** Counters that only some fabrics have. While one is above zero, a CNP count of zero is hidden. */
const SIGNALS = HEADLINES.filter((each) => !each.is_usual).map(
  (each) => /** @type {Key} */ (each.name),
);

/** @param {Figures} figures Of a whole run */
export function periodOf({ duration_ns: end, measure_from_ns: start }) {
  return start > 0 ? `${time(end)}; rate and delay from ${time(start)}` : time(end);
}

class Row {
  name = html("b");
  period = html("small");
  cells = COLUMNS.map(([key]) => html("td", { "data-counter": key }));
  element = html(
    "tr",
    {},
    html("th", { scope: "row" }, this.name, " ", this.period),
    ...this.cells,
  );
}

export class Counters {
  #headings = COLUMNS.map(([key, label]) =>
    html("th", { scope: "col", "data-column": key }, label),
  );
  #body = html("tbody");
  /** @type {Row[]} */
  #rows = [];
  element = html(
    "section",
    { id: "counters", "aria-label": "Figures", tabindex: 0 },
    html(
      "table",
      {},
      html("thead", {}, html("tr", {}, html("th", { scope: "col" }, "Run"), ...this.#headings)),
      this.#body,
    ),
  );

  /**
   * @param {Run[]} runs
   * @param {boolean} isPerSecond For counts of unequal times
   */
  show(runs, isPerSecond = false) {
    if (runs.length !== this.#rows.length) {
      this.#rows = runs.map(() => new Row());
      fill(this.#body, ...this.#rows.map((row) => row.element));
    }
    const counts = (/** @type {Key} */ key) => runs.some((run) => run.figures?.[key]);
    /** @type {Key[]} */
    const optional = SIGNALS.some(counts) ? [...SIGNALS, "cnps"] : SIGNALS;
    const hidden = COLUMNS.map(([key]) => optional.includes(key) && !counts(key));
    this.#headings.forEach((heading, column) => set(heading, { hidden: hidden[column] }));
    this.#rows.forEach((row, index) => {
      const { kind, name, period, figures } = /** @type {Run} */ (runs[index]);
      set(row.element, { "data-run": kind });
      write(row.name, name);
      write(row.period, period);
      COLUMNS.forEach(([key, , format], column) => {
        const [cell, value] = [/** @type {HTMLElement} */ (row.cells[column]), figures?.[key]];
        set(cell, { hidden: hidden[column], class: key === "drops" && Boolean(value) && "bad" });
        if (value === undefined) write(cell, "…");
        else if (!isPerSecond || format !== count) write(cell, format(value));
        else write(cell, `${roughly((value * 1e9) / (figures?.duration_ns || Infinity))}/s`);
      });
    });
  }
}
