// A lab in virtual time. The tab owns its clock: the server only runs as far as it is asked to.

import { Poller, Refusal, ask, explain } from "#client";
import { alarm, button, fill, html, part, set, write } from "#dom";
import { time, timeUnit } from "#format";
import { Work } from "#work";
import { Workbench } from "#workbench";

const SAMPLES_A_SECOND = 30;
const SECONDS_SHOWN = 12;
const PERIOD_MS = 1000 / SAMPLES_A_SECOND;
const IDLE_MS = 1000;
/** Bounds the catching up after a stall, so that play does not rush. */
const MOST_STEPS = 8;
/** The server has another version of this lesson, or none. */
const GONE = 410;
const SPEEDS = [1 / 100, 1 / 30, 1 / 10, 1 / 3, 1, 3, 10, 30];

export class Player {
  #poller = new Poller();
  /**
   * The run's address on the server.
   * @type {string | undefined}
   */
  #run;
  #isPlaying = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  #hasEnded = false;
  /** Samples still to ask the server for, because of play or Step. */
  #owed = 1;
  #playedAt = performance.now();
  #playButton = button("", () => this.#play(!this.#isPlaying), { id: "play", title: "Space" });
  #clock = html("span", { class: "clock" });
  #speed = html("select", { "aria-label": "Lab time in each second of play" });
  #scrubber = html("input", { type: "range", min: 0, "aria-label": "Replay", title: "Replay" });
  #undo = button("Undo", () => this.replace(this.work.saved.undone ?? []), {
    hidden: true,
    title: "Bring back the settings from before",
  });
  #notice = html("p", { class: "apart", role: "status", hidden: true });
  /** @type {(hasChanged: boolean) => void} Is told whenever the run or its settings are new. */
  onChange = () => {};

  /**
   * @param {Lesson} lesson
   * @param {AbortSignal} signal
   */
  constructor(lesson, signal) {
    this.lesson = lesson;
    this.work = new Work(lesson);
    this.bench = new Workbench((assignments) => this.#change(assignments), signal, lesson);
    this.bench.controls.element.before(this.#notice);
    const { basis = lesson.basis, set: changes = [] } = this.work.opening;
    /** @type {string[]} The changes that outlive a restart, a reload and the server. */
    this.set = changes;
    if (basis !== lesson.basis) this.#setAside("This lab's own settings have changed");
    this.#offerUndo();

    const { speed = lesson.speed_ns } = this.work.saved;
    const speeds = SPEEDS.map((factor) => factor * lesson.speed_ns).filter(
      (choice) => choice >= 1000 || choice === lesson.speed_ns,
    );
    fill(
      this.#speed,
      ...speeds.map((choice) =>
        html(
          "option",
          {
            value: choice,
            selected: choice === (speeds.includes(speed) ? speed : lesson.speed_ns),
          },
          `${time(choice)} a second`,
        ),
      ),
    );
    this.#speed.addEventListener("change", () => {
      this.work.save({ speed: Number(this.#speed.value) });
      this.#poller.again();
    });
    this.#scrubber.addEventListener("input", () => this.#replay());
    const step = button("Step", () => this.#step(), { title: "Full stop (.)" });
    const restart = button("Restart", () => this.restart(this.set), {
      title: "R: from the start, with these settings",
    });
    fill(
      part("transport"),
      this.#playButton,
      step,
      restart,
      this.#speed,
      this.#scrubber,
      this.#clock,
    );
    const reset = button("Reset", () => this.replace([]), {
      title: "Take back every change, and start again",
    });
    part("tools").prepend(this.#undo, reset);
    this.#label();

    addEventListener("keydown", (event) => this.#press(event), { signal });
    // What was clicked does not keep the keyboard, so that Space goes on pausing.
    const release = (/** @type {MouseEvent} */ { detail, target }) => {
      if (detail > 0 && target instanceof Element)
        /** @type {HTMLElement | null} */ (target.closest("button, summary"))?.blur();
    };
    addEventListener("click", release, { signal });
    addEventListener("pagehide", () => this.#close(), { signal });
    signal.addEventListener("abort", () => this.#close());
    this.#poller.run(() => this.#round(signal), signal);
  }

  /** @param {string[]} assignments To the lesson's own settings */
  restart(assignments) {
    this.set = assignments;
    this.#close();
    this.#owed = 1;
    this.#poller.again();
  }

  /** @param {string[]} assignments In place of the present ones, which Undo brings back */
  replace(assignments) {
    if (this.set.length && String(this.set) !== String(assignments))
      this.work.save({ undone: this.set });
    this.#notice.hidden = true;
    this.work.keep(assignments);
    this.restart(assignments);
    this.#offerUndo();
  }

  #offerUndo() {
    const { undone = [] } = this.work.saved;
    this.#undo.hidden = !undone.length || String(undone) === String(this.set);
  }

  /** @param {string} why */
  #setAside(why) {
    if (!this.set.length) return;
    write(
      set(this.#notice, { hidden: false }),
      `${why}, so your changes are set aside: ${this.set.join(", ")}. Undo brings them back.`,
    );
    this.work.save({ undone: this.set });
    this.set = [];
    this.#offerUndo();
  }

  #replay() {
    const at = this.bench.recording?.samples[this.#scrubber.valueAsNumber]?.at_ns ?? 0;
    this.bench.replay(at);
    this.#showTime(at, "");
  }

  /**
   * Runs the lab from the start with the present settings. Null if they have changed since.
   * @param {AbortSignal} signal
   */
  async checkGoal(signal) {
    return /** @type {Judgement | null} */ (await ask("POST", `${this.#run}/goal`, {}, { signal }));
  }

  #close() {
    if (this.#run) ask("DELETE", this.#run).catch(() => {});
    this.#run = undefined;
  }

  /** @param {string[]} assignments */
  async #change(assignments) {
    // The server may have forgotten a run that was left paused.
    if (!this.#run || !this.#isPlaying) await this.#poller.again();
    await ask("PATCH", `${this.#run}/config`, { set: assignments });
    // A paused lab moves a little, so that the tanks show their new lines.
    this.#owed = Math.max(this.#owed, 1);
    await this.#poller.again();
    if (this.#hasEnded) this.restart(this.set);
  }

  /** @param {boolean} isPlaying */
  #play(isPlaying) {
    if (this.#hasEnded) this.restart(this.set);
    [this.#isPlaying, this.#playedAt] = [isPlaying || this.#hasEnded, performance.now()];
    this.#label();
    this.#poller.again();
  }

  #step() {
    if (this.#hasEnded) return;
    this.#owed = 1;
    this.#play(false);
  }

  #label() {
    const label = this.#hasEnded ? "Again" : this.#isPlaying ? "Pause" : "Play";
    write(this.#playButton, label);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const takesSpace = event.target instanceof Element && event.target.matches("button, summary");
    if (event.key === " " && !takesSpace) this.#play(!this.#isPlaying);
    else if (event.key === ".") this.#step();
    else if (event.key === "r") this.restart(this.set);
    else return;
    event.preventDefault();
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<number>}
   */
  async #round(signal) {
    try {
      const run = (this.#run ??= await this.#open());
      const [speed, now] = [Number(this.#speed.value), performance.now()];
      if (this.#isPlaying) this.#owed += (now - this.#playedAt) / PERIOD_MS;
      const steps = Math.min(Math.round(this.#owed), MOST_STEPS);
      [this.#owed, this.#playedAt] = [Math.min(this.#owed - steps, 0.49), now];
      const request = {
        cursor: this.bench.cursor,
        step_ns: Math.round(speed / SAMPLES_A_SECOND),
        steps,
      };
      const view = /** @type {View} */ (await ask("POST", `${run}/view`, request));
      if (signal.aborted) this.#close();
      else if (run === this.#run) this.#show(view, speed);
      return this.#isPlaying && !this.#hasEnded ? PERIOD_MS : 10 * IDLE_MS;
    } catch (error) {
      if (error instanceof Refusal && error.status === 404) {
        this.#run = undefined;
        return this.#round(signal);
      }
      if (error instanceof Refusal && error.status === GONE) location.reload();
      if (!signal.aborted) alarm(`${explain(error)} Trying again…`);
      return IDLE_MS / 2;
    }
  }

  async #open() {
    try {
      const { key } = /** @type {{ key: string }} */ (
        await ask("POST", "runs", { id: this.lesson.id, basis: this.lesson.basis, set: this.set })
      );
      return `runs/${key}`;
    } catch (error) {
      if (error instanceof Refusal && error.status === 400) this.#setAside(explain(error));
      throw error;
    }
  }

  /**
   * @param {View} view
   * @param {number} speed
   */
  #show(view, speed) {
    const isStill = !this.#isPlaying || view.has_ended;
    if (view.samples.length || view.setup || isStill)
      this.bench.show(view, speed * SECONDS_SHOWN, isStill);
    const { now = 0, samples = [] } = this.bench.recording ?? {};
    this.#scrubber.disabled = !isStill;
    if (view.samples.length) {
      Object.assign(this.#scrubber, { max: samples.length - 1, value: samples.length - 1 });
      this.#showTime(now, view.has_ended ? ", ended" : "");
    }
    this.#hasEnded = view.has_ended;
    this.#label();
    if (!part("trouble").hidden) this.bench.controls.forgetRefusal();
    alarm();
    if (view.setup) {
      this.set = view.setup.set;
      this.work.keep(this.set);
      this.onChange(view.has_changed);
    }
  }

  /**
   * @param {number} at
   * @param {string} remark
   */
  #showTime(at, remark) {
    const [[unit, length], speed] = [timeUnit(at), Number(this.#speed.value)];
    const digits = Math.max(0, Math.ceil(Math.log10((length * SAMPLES_A_SECOND) / speed)));
    write(set(this.#clock, { "data-ns": at }), `${(at / length).toFixed(digits)} ${unit}${remark}`);
    set(this.#scrubber, { "aria-valuetext": this.#clock.textContent ?? "" });
  }
}
