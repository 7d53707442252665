// A lesson's hints, one at a time, and after them its solution.

import { button, fill, html, phrase, set, write } from "#dom";

/** @param {import("#virtual").Player} player */
export function help(player) {
  const { work, lesson } = player;
  const [hints, solution] = [html("ol", { class: "hints", "aria-live": "polite" }), html("div")];
  // A double click's second half may have been meant for the button's previous label.
  const next = button("", (event) => {
    if (event instanceof MouseEvent && event.detail > 1) return;
    work.save({ hints: hints.children.length + 1 });
    show();
    element.scrollIntoView({ block: "end" });
  });
  // The solution has its own button, so that clicking through the hints does not reveal it.
  const reveal = button("Show the solution", () => {
    work.showSolution();
    show();
    element.scrollIntoView({ block: "end" });
  });
  const element = html("div", { class: "help" }, hints, solution);

  function show() {
    const { hints: given = 0, showsSolution } = work.saved;
    const fresh = lesson.hints.slice(hints.children.length, given);
    hints.append(...fresh.map((hint) => html("li", {}, ...phrase(hint))));
    const hasMore = given < lesson.hints.length;
    write(
      set(next, { disabled: !hasMore }),
      hasMore ? (given ? "Another hint" : "Hint") : "No more hints",
    );
    const settings = lesson.solution?.set ?? [];
    if (!showsSolution) return void fill(solution, !hasMore && reveal);
    fill(
      solution,
      html(
        "ul",
        { class: "solution" },
        ...settings.map((setting) => html("li", {}, html("code", {}, setting))),
      ),
      button("Use these settings", () => player.replace(settings)),
    );
  }
  show();
  return { element, next };
}
