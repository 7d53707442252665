// What a running switch and a playing lab share: the picture, the figures, the controls and the advice.

import { AdviceList } from "#advice";
import { Controls } from "#controls";
import { Counters, periodOf } from "#counters";
import { button, download, fill, html, panel, part, set, write } from "#dom";
import { time } from "#format";
import { Picture } from "#picture";
import { describe, pinOf, storePin, storedPin } from "#pin";
import { Recording, mean, totalRate } from "#recording";
import { themeButton } from "#theme";

/** @typedef {import("#counters").Run} Run */

/** In real time, the rate is that of the last moments. */
const RECENT_NS = 2e9;

export class Workbench {
  /** @type {Recording | undefined} */
  recording;
  counters = new Counters();
  #advice = new AdviceList();
  #comparison = html("div", { id: "pinned" });
  #pinButton = button("Pin", () => this.#togglePin(), { title: "Keep this run to compare with" });
  /** @type {import("#pin").Pin | undefined} */
  #pin;
  /** @type {{ view: View, span: number, isStill: boolean } | undefined} */
  #shown;
  /** @type {Figures | undefined} Of the run from the start with the present settings. */
  #whole;
  /** @type {number | undefined} The moment that is being replayed. */
  #cursor;

  /**
   * @param {(set: string[]) => Promise<void>} send Makes a change, and shows it
   * @param {AbortSignal} signal
   * @param {Lesson} [lesson] Absent in real time
   */
  constructor(send, signal, lesson) {
    this.isRealTime = !lesson;
    this.pinKey = `${lesson?.id} ${lesson?.basis}`;
    this.#pin = storedPin(this.pinKey);
    this.picture = new Picture(signal);
    this.stage = this.picture.element;
    this.controls = new Controls(send);
    this.side = html(
      "div",
      { id: "side" },
      panel("Controls", { id: "controls" }, this.controls.element, this.#comparison),
      panel("What Weir sees", { id: "advice", tabindex: 0 }, this.#advice.element),
    );
    const save = button("YAML", () => this.#save(), { title: "Download these settings" });
    fill(part("tools"), this.#pinButton, save, themeButton());
  }

  /** What to ask the server for what is new. */
  get cursor() {
    return this.recording?.cursor ?? { run: 0, revision: 0, samples: 0 };
  }

  /**
   * @param {View} view
   * @param {number} span Of the plots, in nanoseconds
   * @param {boolean} isStill
   */
  show(view, span, isStill) {
    const { setup } = (this.recording = Recording.after(this.recording, view));
    this.#shown = { view, span, isStill };
    if (view.samples.length) this.#cursor = undefined;
    this.#advice.show(view.findings, setup.warnings, view.notes, isStill || view.setup !== null);
    if (view.setup) {
      this.controls.show(setup.controls);
      this.controls.mark(setup.set);
      this.controls.forgetRefusal();
      this.#compare();
    }
    this.#draw();
  }

  /** @param {Figures | undefined} figures */
  showWhole(figures) {
    this.#whole = figures;
    const isOfPinned = String(this.#pin?.set) === String(this.recording?.setup.set);
    if (this.#pin && !this.#pin.figures && isOfPinned) this.#keep({ ...this.#pin, figures });
    this.#draw();
  }

  /** @param {number} at */
  replay(at) {
    this.#cursor = at;
    this.#draw();
  }

  /**
   * @param {Recording} recording
   * @param {View} view
   * @returns {Run}
   */
  #liveRun({ samples, now, setup }, { figures, has_changed: hasChanged }) {
    const period = `${time(figures.duration_ns)} since the ${hasChanged ? "change" : "start"}`;
    if (!this.isRealTime) return { kind: "live", name: "Live", period, figures };
    const recent = samples.filter((sample) => sample.at_ns > now - RECENT_NS);
    return {
      kind: "live",
      name: "Live",
      period: `${period}; the rate is of now${setup.keeps_peaks ? ", and peaks are since the last clear" : ""}`,
      figures: { ...figures, goodput_bps: mean(recent, totalRate) },
    };
  }

  #draw() {
    if (!this.#shown || !this.recording) return;
    const [recording, { view, span, isStill }, pin] = [this.recording, this.#shown, this.#pin];
    /** @type {(kind: Run["kind"], name: string, figures?: Figures) => Run} */
    const run = (kind, name, figures) => ({
      kind,
      name,
      figures,
      period: figures ? periodOf(figures) : "",
    });
    // An unchanged lab that has ended is the run from the start.
    const isWhole =
      view.has_ended && !view.has_changed && this.#whole?.duration_ns === recording.now;
    const runs = [
      ...(isWhole ? [] : [this.#liveRun(recording, view)]),
      ...(this.isRealTime ? [] : [run("whole", "From the start", this.#whole)]),
      ...(pin ? [run("pinned", "Pinned", pin.figures)] : []),
    ];
    this.counters.show(runs, this.isRealTime && pin !== undefined);

    const cursor = this.#cursor;
    const end = Math.max(span, Math.min(recording.now, (cursor ?? Infinity) + span / 2));
    const last = Math.max(1, recording.now, pin?.hasEnded ? (pin.times.at(-1) ?? 0) : 0);
    /** @type {[number, number]} */
    const range = view.has_ended ? [recording.start, last] : [end - span, end];
    this.picture.show({ recording, range, pin, cursor, runs }, isStill);
  }

  #togglePin() {
    if (!this.#shown || !this.recording) return;
    const { view } = this.#shown;
    const figures = this.isRealTime ? this.#liveRun(this.recording, view).figures : this.#whole;
    this.#keep(this.#pin ? undefined : pinOf(this.recording, view.has_ended, figures));
    this.#compare();
    this.#draw();
  }

  /** @param {import("#pin").Pin | undefined} pin */
  #keep(pin) {
    this.#pin = pin;
    storePin(this.pinKey, pin);
  }

  #compare() {
    const [pin, controls] = [this.#pin, this.recording?.setup.controls ?? []];
    write(set(this.#pinButton, { class: pin && "active" }), pin ? "Unpin" : "Pin");
    fill(this.#comparison, ...(pin ? describe(pin, controls) : []));
  }

  #save() {
    if (this.recording) download(`${this.recording.setup.title}.yaml`, this.recording.setup.yaml);
  }
}
