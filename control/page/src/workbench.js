// What a running switch and a playing lab share: the picture, the controls and the advice.

import { AdviceList } from "#advice";
import { Controls } from "#controls";
import { Counters, figuresOf } from "#counters";
import { button, download, fill, html, panel, part, set, write } from "#dom";
import { Picture } from "#picture";
import { Pin } from "#pin";
import { Recording } from "#recording";
import { themeButton } from "#theme";

/** The counters' means cover this share of the plots. */
const RECENT = 1 / 12;

export class Workbench {
  /** @type {Recording | undefined} */
  recording;
  #counters = new Counters();
  #advice = new AdviceList();
  #comparison = html("div", { id: "pinned" });
  #pinButton = button("Pin", () => this.#togglePin(), { title: "Keep this run to compare with" });
  /** @type {Pin | undefined} */
  #pin;
  /** @type {{ recording: Recording, range: [number, number], figures: import("#counters").Figures, period: string, isStill: boolean } | undefined} */
  #shown;

  /**
   * @param {(set: string[]) => Promise<void>} send Makes a change, and shows it
   * @param {AbortSignal} signal
   */
  constructor(send, signal) {
    this.picture = new Picture(signal);
    this.controls = new Controls((assignments) => {
      this.picture.expectChange();
      return send(assignments);
    });
    this.side = html(
      "aside",
      { id: "side" },
      panel("Controls", { id: "controls" }, this.controls.element, this.#comparison),
      panel("What Weir sees", { id: "advice", tabindex: 0 }, this.#advice.element),
    );
    this.stage = html("div", { id: "stage" }, ...this.picture.elements, this.#counters.element);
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
    const recording = (this.recording = Recording.after(this.recording, view));
    const { setup, now } = recording;
    /** @type {[number, number]} */
    const range = [Math.max(0, now - span), Math.max(now, span)];
    const recent = recording.samples.filter((it) => it.at_ns > now - span * RECENT);
    const figures = figuresOf(recent, view.counts_since_change);
    const isFromStart = JSON.stringify(view.counts) === JSON.stringify(view.counts_since_change);
    const period = `Counts since the ${isFromStart ? "start" : "last change"}`;
    this.#shown = { recording, range, figures, period, isStill };
    this.#draw();
    this.#advice.show(view.findings, setup.warnings, view.notes, isStill || view.setup !== null);
    if (view.setup) {
      this.controls.show(setup.controls);
      this.#compare();
    }
  }

  #draw() {
    if (!this.#shown) return;
    const { recording, range, figures, period, isStill } = this.#shown;
    this.picture.show({ recording, range, pin: this.#pin }, isStill);
    this.#counters.show(figures, period, this.#pin?.figures);
  }

  #togglePin() {
    const shown = this.#shown;
    this.#pin =
      shown && !this.#pin ? new Pin(shown.recording, shown.range, shown.figures) : undefined;
    write(set(this.#pinButton, { class: this.#pin && "active" }), this.#pin ? "Unpin" : "Pin");
    this.#compare();
    this.#draw();
  }

  #compare() {
    fill(this.#comparison, ...(this.#pin?.describe(this.recording?.setup.controls ?? []) ?? []));
  }

  #save() {
    if (this.recording) download(`${this.recording.setup.title}.yaml`, this.recording.setup.yaml);
  }
}
