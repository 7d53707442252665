// One lesson: its story, its goal, its hints and its solution, around a lab that plays.

import { explain } from "#client";
import { button, fill, html, panel, paragraphs, part, phrase, set, write } from "#dom";
import { Player } from "#virtual";

/** A slider that is being dragged is not judged at every stop. */
const SETTLE_MS = 150;

/** @param {Lesson} lesson */
export const isSolved = (lesson) => localStorage.getItem(`solved ${lesson.id}`) !== null;

/** @param {Lesson} lesson */
export const addressOf = (lesson) => `#${encodeURI(lesson.id)}`;

/** @param {string} comparison */
const signs = (comparison) => comparison.replace("== ", "").replace(">=", "≥").replace("<=", "≤");

class Goal {
  #state = html("span", { class: "verdict", role: "status" });
  #list = html("ul");
  element = html("details", { id: "goal" }, html("summary", {}, "Goal", this.#state), this.#list);
  /** The settings that were last judged. */
  #judged = "";
  /** One check at most is under way, since a browser has few connections to share. */
  #check = new AbortController();

  /**
   * @param {Player} player
   * @param {(isMet: boolean) => void} onVerdict
   */
  constructor(player, onVerdict) {
    this.element.open = player.lesson.solution !== null;
    this.element.title = "Checked by running the whole lab from the start, with your settings";
    fill(
      this.#list,
      ...player.lesson.goal.map((it) => html("li", {}, html("i", {}, "…"), html("span", {}, it))),
    );
    player.onChange = async () => {
      const settings = JSON.stringify(player.set);
      if (settings === this.#judged) return;
      this.#judged = "";
      this.#say("checking", "checking…");
      this.#check.abort();
      const { signal } = (this.#check = new AbortController());
      await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
      try {
        const checks = signal.aborted ? null : await player.checkGoal(signal);
        if (!checks || settings !== JSON.stringify(player.set)) return;
        this.#judged = settings;
        onVerdict(this.#show(checks));
      } catch (error) {
        if (!signal.aborted) this.#say("unknown", explain(error));
      }
    };
  }

  /**
   * @param {string} state
   * @param {string} text
   */
  #say(state, text) {
    set(this.element, { "data-state": state });
    write(this.#state, text);
  }

  /** @param {Check[]} checks */
  #show(checks) {
    const items = checks.map(({ goal, expectation, passed, actual, expected }) =>
      html(
        "li",
        { class: passed ? "met" : "unmet", title: expectation },
        html("i", {}, passed ? "✓" : "✕"),
        html("span", {}, goal),
        html("small", {}, `${actual.replaceAll(/(\.\d\d)\d+/g, "$1")}; needs ${signs(expected)}`),
      ),
    );
    fill(this.#list, ...items);
    const isMet = checks.every((it) => it.passed);
    this.#say(isMet ? "met" : "unmet", isMet ? "✓ met" : "not met yet");
    return isMet;
  }
}

/**
 * Hints come one at a time, and the solution after them.
 * @param {Lesson} lesson
 * @param {Player} player
 */
function help({ hints, solution }, player) {
  const given = html("ol", { class: "hints", "aria-live": "polite" });
  const next = button(hints.length ? "Hint" : "Show the solution", () => {
    const hint = hints[given.children.length];
    if (hint === undefined) return player.restart(solution?.set ?? []);
    given.append(html("li", {}, ...phrase(hint)));
    write(next, given.children.length < hints.length ? "Another hint" : "Show the solution");
    given.lastElementChild?.scrollIntoView({ block: "nearest" });
  });
  return { given, next };
}

/**
 * @param {Lesson} lesson
 * @param {Lesson | undefined} following
 * @param {AbortSignal} signal
 */
export function openLesson(lesson, following, signal) {
  const player = new Player(lesson, signal);
  const { stage, side } = player.bench;
  const reset = button("Reset", () => player.restart([]), {
    title: "Undo every change, and start again",
  });
  const { solution } = lesson;
  if (!solution) {
    side.prepend(html("section", { id: "about" }, html("p", {}, lesson.description)));
    if (lesson.goal.length)
      side.querySelector("#about")?.append(new Goal(player, () => {}).element);
    part("tools").prepend(reset);
    fill(part("main"), stage, side).className = "bench";
    return;
  }

  const { given, next } = help(lesson, player);
  const why = panel("Why it works", { id: "why", hidden: true }, ...paragraphs(solution.why));
  const onward = html(
    "a",
    { class: "button", href: following ? addressOf(following) : "#", hidden: true },
    following ? "Next lesson →" : "All lessons →",
  );
  const goal = new Goal(player, (isMet) => {
    [why.hidden, onward.hidden, next.hidden] = [!isMet, !isMet, isMet];
    if (!isMet) return;
    localStorage.setItem(`solved ${lesson.id}`, "");
    why.scrollIntoView({ block: "nearest" });
  });
  const story = html("div", { id: "story", tabindex: 0 }, ...paragraphs(lesson.text), given, why);
  const column = html(
    "aside",
    { id: "lesson" },
    story,
    goal.element,
    html("p", { class: "actions" }, next, onward, reset),
  );
  fill(part("main"), column, stage, side).className = "bench taught";
}
