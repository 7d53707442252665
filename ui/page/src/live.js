// A running switch or a standing lab.

import { Poller, Refusal, ask, explain } from "#client";
import { alarm, fill, html, part, write } from "#dom";
import { Workbench } from "#workbench";

const PERIOD_MS = 100;
const RETRY_MS = 500;
const SPAN_NS = 30e9;

/** Takes a token out of the address, where a projector would show it. */
function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
}

/** @param {() => void} onToken */
function tokenForm(onToken) {
  const field = html("input", { type: "password", autocomplete: "off" });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    onToken();
  };
  field.addEventListener("input", () => sessionStorage.setItem("token", field.value.trim()));
  const label = html("label", {}, "Token for changes ", field);
  return html("form", { class: "token", submit }, label, html("button", {}, "Use"));
}

export function watchLive() {
  const [signal, poller] = [new AbortController().signal, new Poller()];
  /** @type {string[]} The change that waits for the token. */
  let refused = [];
  const form = tokenForm(async () => {
    form.hidden = true;
    bench.controls.forgetRefusal();
    if (refused.length) await send(refused).catch((error) => bench.controls.refuse(error));
  });
  adoptToken();
  addEventListener("hashchange", adoptToken);
  form.hidden = sessionStorage.getItem("token") !== null;

  /** @param {string[]} set */
  async function send(set) {
    refused = [];
    try {
      await ask("PATCH", "v1/config", { set }, { token: sessionStorage.getItem("token") });
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 401)) throw error;
      [refused, form.hidden] = [set, false];
      form.querySelector("input")?.select();
      throw new Refusal("enter the token that Weir printed, or was given, when it started", 401);
    }
    form.hidden = true;
    await poller.again();
  }
  const bench = new Workbench(send, signal);
  const state = html("span", { class: "clock", role: "status" });
  fill(part("transport"), form, state);
  fill(part("main"), bench.stage, bench.side, bench.counters.element).className = "bench live";

  poller.run(
    async () => {
      try {
        const query = new URLSearchParams(
          Object.entries(bench.cursor).map(([key, value]) => [key, String(value)]),
        );
        const view = /** @type {View} */ (await ask("GET", `view?${query}`));
        bench.show(view, SPAN_NS, false);
        if (view.setup)
          write(part("title"), (document.title = `${view.setup.title} on ${location.host}`));
        write(state, "● live");
        if (!part("trouble").hidden) bench.controls.forgetRefusal();
        alarm();
        return PERIOD_MS;
      } catch (error) {
        write(state, "○ no answer");
        alarm(`${explain(error)} Trying again…`);
        return RETRY_MS;
      }
    },
    signal,
    true,
  );
}
