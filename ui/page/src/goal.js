// Runs the whole lab from the start with the present settings, and says how that came out.

import { Refusal, explain } from "#client";
import { button, fill, html, set, write } from "#dom";

/** A slider that is being dragged is not judged at every stop. */
const SETTLE_MS = 150;
const RETRY_MS = 1000;
/** The server's answer for a lab that takes too long, and would again. */
const TOO_LONG = 409;

/**
 * What a check found, and what it needs.
 * @param {Check} verdict
 */
export function outcome({ actual, expected }) {
  const needs = expected.replace("== ", "").replace(">=", "≥").replace("<=", "≤");
  return [actual, needs];
}

export class Goal {
  #state = html("span", { class: "verdict", role: "status" });
  #list = html("ul");
  #box = html("details", { id: "goal" });
  /** The settings that were last judged. */
  #judged = "";
  /** One check at most is under way, since a browser has few connections to share. */
  #check = new AbortController();

  /**
   * @param {import("#virtual").Player} player
   * @param {AbortSignal} signal
   * @param {(isMet: boolean) => void} onVerdict
   */
  constructor(player, signal, onVerdict = () => {}) {
    const { solution, goal } = player.lesson;
    this.player = player;
    this.onVerdict = onVerdict;
    // A plain lab's `expect:` is not a task to solve, so it is not called a goal.
    this.words = solution
      ? ["Goal", "✓ met", "not met yet"]
      : ["Expectations", "all hold", "some fail"];
    fill(this.#box, html("summary", {}, this.words[0], this.#state), this.#list);
    set(this.#box, { open: solution !== null, hidden: !goal.length });
    fill(
      this.#list,
      ...goal.map((aim) => html("li", {}, html("i", {}, "…"), html("span", {}, aim))),
    );
    const apart = html(
      "p",
      { class: "apart", hidden: true },
      "This is judged from the start. The lab on screen began with other settings. ",
      button("Restart it", () => player.restart(player.set)),
    );
    this.element = html("div", { class: "judged" }, this.#box, apart);
    player.onChange = (hasChanged) => {
      apart.hidden = !hasChanged || !goal.length;
      if (JSON.stringify(player.set) !== this.#judged) this.#judge();
    };
    signal.addEventListener("abort", () => this.#check.abort());
  }

  async #judge() {
    const { player } = this;
    const settings = JSON.stringify(player.set);
    this.#judged = "";
    this.#say("checking", "checking…");
    player.bench.showWhole(undefined);
    this.#check.abort();
    const { signal } = (this.#check = new AbortController());
    for (let wait = SETTLE_MS; ; wait = RETRY_MS) {
      await new Promise((resolve) => setTimeout(resolve, wait));
      if (signal.aborted) return;
      try {
        const judgement = await player.checkGoal(signal);
        if (signal.aborted || settings !== JSON.stringify(player.set)) return;
        if (!judgement) continue;
        this.#judged = settings;
        player.bench.showWhole(judgement.figures);
        return this.onVerdict(this.#show(judgement.checks));
      } catch (error) {
        if (signal.aborted) return;
        const isFinal = error instanceof Refusal && error.status === TOO_LONG;
        this.#say("unknown", isFinal ? explain(error) : "no answer; trying again…");
        if (isFinal) return;
      }
    }
  }

  /**
   * @param {string} state
   * @param {string} [text]
   */
  #say(state, text = "") {
    set(this.#box, { "data-state": state });
    write(this.#state, text);
  }

  /** @param {Check[]} checks */
  #show(checks) {
    const items = checks.map((check) =>
      html(
        "li",
        { class: check.passed ? "met" : "unmet", title: check.expectation },
        html("i", {}, check.passed ? "✓" : "✕"),
        html("span", {}, check.goal),
        html("small", {}, outcome(check).join("; needs ")),
      ),
    );
    fill(this.#list, ...items);
    const isMet = checks.every((check) => check.passed);
    this.#say(isMet ? "met" : "unmet", this.words[isMet ? 1 : 2]);
    return isMet;
  }
}
