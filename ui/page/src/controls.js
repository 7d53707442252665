// Sliders and switches. They move at once, and are sent one change at a time.

import { explain } from "#client";
import { fill, html, set, write } from "#dom";

/** @typedef {{ element: HTMLElement, move: (control: Control) => void }} Widget */

export class Controls {
  #list = html("div");
  #refusal = html("p", { class: "refusal", role: "alert" });
  element = html("div", { class: "controls" }, this.#list);
  /** @type {Control[]} */
  #controls = [];
  /** @type {Map<string, Widget>} */
  #widgets = new Map();
  #shape = "";
  /**
   * The stops that have been chosen and not yet sent, by key.
   * @type {Map<string, number>}
   */
  #wishes = new Map();
  #isSending = false;

  /** @param {(set: string[]) => Promise<void>} send Resolves once the change has been shown */
  constructor(send) {
    this.send = send;
  }

  /** @param {string[]} changes The assignments that differ from the file, whose controls are marked */
  mark(changes) {
    for (const [key, { element }] of this.#widgets) {
      element.classList.toggle(
        "changed",
        changes.some((change) => change.startsWith(`${key}=`)),
      );
    }
  }

  /**
   * @param {unknown} error
   * @param {string} key Of the control that it is about, if that is known
   */
  refuse(error, key = "") {
    write(this.#refusal, `Not changed: ${explain(error)}`);
    const widget = this.#widgets.get(key);
    if (widget) widget.element.after(this.#refusal);
    else this.element.prepend(this.#refusal);
    this.#refusal.scrollIntoView({ block: "nearest" });
  }

  forgetRefusal() {
    this.#refusal.remove();
  }

  /** @param {Control[]} controls */
  show(controls) {
    this.#controls = controls;
    const shape = JSON.stringify(
      controls.map((control) => [
        control.key,
        control.stops.length > 2 || control.stops.map((stop) => stop.label),
      ]),
    );
    if (shape !== this.#shape) this.#build(controls);
    this.#shape = shape;
    // A slider that is being dragged is ahead of the server.
    if (!this.#isSending)
      controls.forEach((control) => this.#widgets.get(control.key)?.move(control));
  }

  /** @param {Control[]} controls */
  #build(controls) {
    const hasRoom = controls.length <= 4;
    this.#widgets = new Map(
      controls.map((control, index) => [
        control.key,
        this.#widget(control, `control-${index}`, hasRoom),
      ]),
    );
    const rows = controls.flatMap((control, index) => [
      control.group !== (controls[index - 1]?.group ?? "") && html("h3", {}, control.group),
      this.#widgets.get(control.key)?.element,
    ]);
    fill(
      this.#list,
      ...rows,
      !controls.length && html("p", { class: "empty" }, "Nothing here can be changed."),
    );
  }

  /**
   * @param {Control} control
   * @param {string} id
   * @param {boolean} showsHelp
   * @returns {Widget}
   */
  #widget({ key, label, help, stops }, id, showsHelp) {
    const about = html("small", { id: `${id}-help`, hidden: !showsHelp }, help);
    const attributes = { class: "control", "data-key": key, title: `${help} (${key})` };
    if (stops.length === 2) {
      const inputs = stops.map((_, index) =>
        html("input", { type: "radio", name: id, input: () => this.#wish(key, index) }),
      );
      const choices = inputs.map((input, index) =>
        html("label", {}, input, html("span", {}, stops[index]?.label)),
      );
      const group = {
        role: "radiogroup",
        "aria-labelledby": id,
        "aria-describedby": about.id,
        class: "choices",
      };
      return {
        element: html(
          "div",
          attributes,
          html("span", { id }, label),
          html("div", group, ...choices),
          about,
        ),
        move: ({ at, is_enabled }) =>
          inputs.forEach((input, index) =>
            Object.assign(input, { checked: index === at, disabled: !is_enabled }),
          ),
      };
    }
    const reading = html("output", { for: id, "aria-hidden": "true" });
    const slider = html("input", { id, type: "range", min: 0, "aria-describedby": about.id });
    const read = (/** @type {string} */ text) => {
      write(reading, text);
      set(slider, { "aria-valuetext": text });
    };
    slider.addEventListener("input", () => {
      read(
        this.#controls.find((other) => other.key === key)?.stops[slider.valueAsNumber]?.label ?? "",
      );
      this.#wish(key, slider.valueAsNumber);
    });
    return {
      element: html("div", attributes, html("label", { for: id }, label), reading, slider, about),
      move: ({ stops, at, is_enabled }) => {
        Object.assign(slider, { max: stops.length - 1, value: at ?? 0, disabled: !is_enabled });
        read((is_enabled && stops[at ?? -1]?.label) || "–");
      },
    };
  }

  /**
   * @param {string} key
   * @param {number} at
   */
  async #wish(key, at) {
    this.#wishes.delete(key);
    this.#wishes.set(key, at);
    if (this.#isSending) return;
    this.#isSending = true;
    for (const [key, at] of this.#wishes) {
      this.#wishes.delete(key);
      try {
        await this.send(this.#controls.find((other) => other.key === key)?.stops[at]?.set ?? []);
        this.#refusal.remove();
      } catch (error) {
        this.refuse(error, key);
      }
    }
    this.#isSending = false;
    this.show(this.#controls);
  }
}
