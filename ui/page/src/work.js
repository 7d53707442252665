// What a student has done, kept in the browser.

/** @typedef {{ basis: number, title: string, set: string[], isSolved: boolean }} Changes */
/**
 * @typedef {object} Saved
 * @property {string[]} [last]
 * @property {string[]} [solved] The last settings that met the goal
 * @property {string[]} [undone] What Undo brings back
 * @property {boolean} [usedSolution] It was shown before the goal was first met
 * @property {boolean} [showsSolution]
 * @property {number} [hints]
 * @property {number} [speed]
 */

export class Work {
  /** @param {Lesson} lesson */
  constructor(lesson) {
    this.lesson = lesson;
    this.name = `work ${lesson.id}`;
    // Two courses may each have a `01.yaml`, and an answer holds only for the lab that it was given to.
    this.key = `${this.name} ${lesson.basis}`;
  }

  /** @returns {Saved} Read each time, since another tab may have added to it. */
  get saved() {
    return JSON.parse(localStorage.getItem(this.key) ?? "{}");
  }

  /** @param {Saved} news */
  save(news) {
    localStorage.setItem(this.key, JSON.stringify({ ...this.saved, ...news }));
  }

  /**
   * The latest changes to any version of this lesson.
   * @param {Storage} storage
   * @returns {Changes | undefined}
   */
  #latest(storage) {
    /** @type {Changes | null} */
    const changes = JSON.parse(storage.getItem(this.name) ?? "null");
    return changes?.title === this.lesson.title ? changes : undefined;
  }

  /** @returns {{ basis?: number, set?: string[] }} This tab's own, or else what a new tab opens with. */
  get opening() {
    const [{ solved, last }, own] = [this.saved, this.#latest(sessionStorage)];
    if (own?.basis === this.lesson.basis) return own;
    const set = solved ?? last;
    return set?.length ? { set } : (own ?? this.#latest(localStorage) ?? {});
  }

  /** @param {string[]} set */
  keep(set) {
    this.save({ last: set });
    const { basis, title } = this.lesson;
    const changes = JSON.stringify({ basis, title, set, isSolved: Boolean(this.saved.solved) });
    for (const storage of [sessionStorage, localStorage]) storage.setItem(this.name, changes);
  }

  /** @param {string[]} set */
  solve(set) {
    this.save({ solved: set });
    this.keep(set);
  }

  showSolution() {
    const { solved, usedSolution } = this.saved;
    this.save({ showsSolution: true, usedSolution: usedSolution || !solved });
  }

  /** The words for a lesson that has been solved. */
  get verdict() {
    const { solved, usedSolution } = this.saved;
    if (solved) return usedSolution ? "✓ with the solution" : "✓ solved";
    return this.#latest(localStorage)?.isSolved && "changed since you solved it";
  }
}

/**
 * The whole course as one YAML file, for `weir learn --grade`.
 * @param {Lesson[]} lessons
 * @param {string} student
 */
export function handIn(lessons, student) {
  const lines = lessons.map((lesson) => {
    const { solved, last, hints = 0, usedSolution = false } = new Work(lesson).saved;
    const answer = { set: solved ?? last ?? [], hints, used_solution: usedSolution };
    return `  ${JSON.stringify(lesson.name)}: ${JSON.stringify(answer)}\n`;
  });
  return `version: 1\nstudent: ${JSON.stringify(student)}\nlessons:\n${lines.join("")}`;
}
