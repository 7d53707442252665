// Asks the server that the page came from.

const PATIENCE_MS = 90_000;
const HIDDEN_MS = 1000;

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {{ token?: string | null, signal?: AbortSignal }} options
 * @returns {Promise<unknown>}
 */
export async function ask(method, path, body, { token, signal } = {}) {
  // Not `AbortSignal.timeout`, whose timers would pile up at many requests a second.
  const request = new AbortController();
  const timer = setTimeout(() => request.abort(), PATIENCE_MS);
  signal?.addEventListener("abort", () => request.abort());
  try {
    const response = await fetch(path, {
      method,
      body: JSON.stringify(body),
      headers: token ? { authorization: `Bearer ${token}` } : {},
      cache: "no-store",
      keepalive: method === "DELETE",
      signal: request.signal,
    });
    const answer = await response.json();
    if (!response.ok) throw new Refusal(answer.error, response.status);
    return answer;
  } finally {
    clearTimeout(timer);
  }
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Refusal ? error.message : "Weir does not answer.";
}

/** Runs `round` again and again, one at a time. */
export class Poller {
  #wake = () => {};
  /** @type {(() => void)[]} */
  #waiting = [];

  /**
   * @param {() => Promise<number>} round Returns the milliseconds from its start to the next
   * @param {AbortSignal} signal
   * @param {boolean} runsHidden Whether it goes on, slowly, while the page cannot be seen
   */
  async run(round, signal, runsHidden = false) {
    document.addEventListener("visibilitychange", () => this.#wake(), { signal });
    while (!signal.aborted) {
      const [start, served] = [performance.now(), this.#waiting.splice(0)];
      const isWanted = !document.hidden || runsHidden || served.length > 0;
      const period = Math.max(isWanted ? await round() : 0, document.hidden ? HIDDEN_MS : 0);
      served.forEach((resolve) => resolve());
      if (this.#waiting.length) continue;
      await new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
        setTimeout(resolve, Math.max(5, start + period - performance.now()));
      });
    }
  }

  /**
   * Has a round begin as soon as it can, and waits for its end.
   * @returns {Promise<void>}
   */
  again() {
    this.#wake();
    return new Promise((resolve) => this.#waiting.push(resolve));
  }
}
