// A run that is kept to compare with.

import { html, table } from "#dom";

/** @param {Control} control */
const valueOf = ({ stops, at, is_enabled }) => (is_enabled && stops[at ?? -1]?.label) || "–";

export class Pin {
  /**
   * @param {import("#recording").Recording} recording
   * @param {[number, number]} range
   * @param {import("#counters").Figures} figures
   */
  constructor(recording, range, figures) {
    this.samples = recording.samples.filter((it) => it.at_ns >= range[0]);
    this.range = range;
    this.figures = figures;
    this.values = new Map(recording.setup.controls.map((it) => [it.key, valueOf(it)]));
  }

  /** @param {Control[]} controls As they are now */
  describe(controls) {
    const rows = controls.map((it) => [it.label, this.values.get(it.key) ?? "–", valueOf(it)]);
    const moved = rows.filter((row) => row[1] !== row[2]);
    const about = html(
      "p",
      { class: "empty" },
      "The pinned run is the thick grey line in the plots.",
    );
    return [about, moved.length > 0 && table(["Control", "Pinned", "Now"], moved)];
  }
}
