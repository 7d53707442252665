// One lesson: its story, its goal, its hints and its solution, around a lab that plays.

import { button, fill, html, panel, paragraphs, part } from "#dom";
import { Goal } from "#goal";
import { help } from "#help";
import { Player } from "#virtual";

/** @param {Lesson} lesson */
export const addressOf = (lesson) => `#${encodeURI(lesson.id)}`;

/**
 * @param {Lesson} lesson
 * @param {Lesson | undefined} following
 * @param {AbortSignal} signal
 */
export function openLesson(lesson, following, signal) {
  const player = new Player(lesson, signal);
  const [{ stage, side, counters }, { solution }, { work }] = [player.bench, lesson, player];
  if (!solution) {
    const { element } = new Goal(player, signal);
    side.prepend(
      html("section", { id: "about", tabindex: 0 }, html("p", {}, lesson.description), element),
    );
    fill(part("main"), stage, side, counters.element).className = "bench";
    return;
  }

  const { element: hints, next } = help(player);
  const why = panel("Why it works", { id: "why", hidden: true }, ...paragraphs(solution.why));
  const onward = html(
    "a",
    { class: "button", href: following ? addressOf(following) : "#", hidden: true },
    following ? "Next lesson →" : "All lessons →",
  );
  const back = button("Back to my answer", () => player.replace(work.saved.solved ?? []), {
    hidden: true,
  });
  const goal = new Goal(player, signal, (isMet) => {
    [why.hidden, onward.hidden, next.hidden] = [!isMet, !isMet, isMet];
    back.hidden = isMet || !work.saved.solved;
    if (!isMet) return;
    work.solve(player.set);
    why.scrollIntoView({ block: "nearest" });
  });
  const story = html("div", { id: "story", tabindex: 0 }, ...paragraphs(lesson.text), hints, why);
  const column = html(
    "section",
    { id: "lesson", "aria-label": "The lesson" },
    story,
    goal.element,
    html("p", { class: "actions" }, next, onward, back),
  );
  fill(part("main"), column, stage, side, counters.element).className = "bench taught";
}
