// Findings, which come from the counters, and warnings, which come from the settings.

import { fill, html, phrase, write } from "#dom";

const MOST_PLACES = 3;

/**
 * The first few of each kind. Each keeps its own place, since its figures are that place's.
 * @param {Advice[]} findings
 */
export function findingItems(findings) {
  /** @type {Map<string, Advice[]>} */
  const kinds = new Map();
  for (const advice of findings) {
    const key = `${advice.kind} ${advice.class} ${advice.fix.replaceAll(/\d/g, "")}`;
    kinds.set(key, [...(kinds.get(key) ?? []), advice]);
  }
  return [...kinds.values()].map((all) => {
    const [first] = /** @type {[Advice]} */ (all);
    const places = all.flatMap((advice) => advice.places);
    const texts = all
      .slice(0, MOST_PLACES)
      .map((advice) => `${all.length > 1 ? `At ${advice.places}, ` : ""}${advice.text}`);
    return adviceItem("Finding", { ...first, places }, texts);
  });
}

/** @param {Advice} advice */
function placeOf({ places, class: name }) {
  const more = places.length > MOST_PLACES ? ` and ${places.length - MOST_PLACES} more` : "";
  return [places.slice(0, MOST_PLACES).join(", ") + more, name].filter(Boolean).join(" · ");
}

/**
 * @param {"Finding" | "Warning"} sort
 * @param {Advice} advice
 * @param {string[]} texts
 */
export function adviceItem(sort, advice, texts = [advice.text]) {
  const heading = `${sort === "Finding" ? "●" : "▲"} ${sort}: ${placeOf(advice)}`;
  const fix = html("p", { class: "fix" }, "Fix: ", ...phrase(advice.fix));
  return html(
    "li",
    { class: sort.toLowerCase(), "data-kind": advice.kind },
    html("b", {}, heading),
    ...texts.map((text) => html("p", {}, ...phrase(text))),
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
    const kinds = [...findings, ...warnings].map((advice) => advice.kind).join();
    // Redraws are spaced out, since figures that change many times a second cannot be read.
    if (!isUrgent && kinds === this.#kinds && performance.now() < this.#shownAt + 1000) return;
    [this.#kinds, this.#shownAt] = [kinds, performance.now()];
    const items = [
      ...findingItems(findings),
      ...warnings.map((warning) => adviceItem("Warning", warning)),
    ];
    if (items.map((item) => item.textContent).join("") !== this.#items.textContent)
      fill(this.#items, ...items);
    write(
      this.#notes,
      items.length
        ? ""
        : ["No findings or warnings so far.", ...notes].join(" ").replaceAll("`", ""),
    );
  }
}
