// Findings, which come from the counters, and warnings, which come from the settings.

import { fill, html, phrase, write } from "#dom";

const MOST_PLACES = 3;

/**
 * One entry for all the places that have the same kind of trouble.
 * @param {Advice[]} all
 */
function gathered(all) {
  /** @type {Map<string, Advice>} */
  const kinds = new Map();
  for (const advice of all) {
    const key = `${advice.kind} ${advice.class}`;
    const first = kinds.get(key) ?? { ...advice, places: [] };
    kinds.set(key, { ...first, places: [...first.places, ...advice.places] });
  }
  return [...kinds.values()];
}

/** @param {Advice} advice */
function placeOf({ places, class: name }) {
  const more = places.length > MOST_PLACES ? ` and ${places.length - MOST_PLACES} more` : "";
  return [places.slice(0, MOST_PLACES).join(", ") + more, name].filter(Boolean).join(" · ");
}

/**
 * @param {"Finding" | "Warning"} sort
 * @param {Advice} advice
 */
export function adviceItem(sort, advice) {
  const heading = `${sort === "Finding" ? "●" : "▲"} ${sort}: ${placeOf(advice)}`;
  const fix = html("p", { class: "fix" }, "Fix: ", ...phrase(advice.fix));
  const text = html("p", {}, ...phrase(advice.text));
  return html(
    "li",
    { class: sort.toLowerCase(), "data-kind": advice.kind },
    html("b", {}, heading),
    text,
    fix,
  );
}

export class AdviceList {
  #items = html("ul", { class: "advice" });
  #notes = html("p", { class: "empty" });
  element = html("div", {}, this.#items, this.#notes);
  #kinds = "";
  #shownAt = 0;

  /**
   * @param {Advice[]} findings
   * @param {Advice[]} warnings
   * @param {string[]} notes
   * @param {boolean} isUrgent Its figures are not merely growing
   */
  show(findings, warnings, notes, isUrgent) {
    const kinds = [...findings, ...warnings].map((it) => it.kind).join();
    // Figures that changed many times a second could not be read.
    if (!isUrgent && kinds === this.#kinds && performance.now() < this.#shownAt + 1000) return;
    [this.#kinds, this.#shownAt] = [kinds, performance.now()];
    const items = [
      ...gathered(findings).map((it) => adviceItem("Finding", it)),
      ...warnings.map((it) => adviceItem("Warning", it)),
    ];
    if (items.map((it) => it.textContent).join("") !== this.#items.textContent)
      fill(this.#items, ...items);
    write(
      this.#notes,
      items.length
        ? ""
        : ["No findings or warnings so far.", ...notes].join(" ").replaceAll("`", ""),
    );
  }
}
