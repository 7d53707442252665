// What a student has done, kept in the browser.

/** @typedef {{ basis: number, set: string[] }} Changes */
/**
 * @typedef {object} Saved
 * @property {Changes} [last]
 * @property {Changes} [solved] The last that met the goal
 * @property {boolean} [usedSolution] It was shown before the goal was first met
 * @property {boolean} [showsSolution]
 * @property {number} [hints]
 * @property {number} [speed]
 */

export class Work {
  /** @param {Lesson} lesson */
  constructor(lesson) {
    this.lesson = lesson;
    this.key = `work ${lesson.id}`;
  }

  /** @returns {Saved} Read each time, since another tab may have added to it. */
  get saved() {
    return JSON.parse(localStorage.getItem(this.key) ?? "{}");
  }

  /** @param {Saved} news */
  save(news) {
    localStorage.setItem(this.key, JSON.stringify({ ...this.saved, ...news }));
  }

  /** @returns {Changes | undefined} This tab's own, or else what a new tab opens with. */
  get opening() {
    const { solved, last } = this.saved;
    return JSON.parse(sessionStorage.getItem(this.key) ?? "null") ?? solved ?? last;
  }

  /** @param {string[]} set */
  keep(set) {
    const last = { basis: this.lesson.basis, set };
    sessionStorage.setItem(this.key, JSON.stringify(last));
    this.save({ last });
  }

  /** @param {string[]} set */
  solve(set) {
    this.save({ solved: { basis: this.lesson.basis, set } });
  }

  showSolution() {
    const { solved, usedSolution } = this.saved;
    this.save({ showsSolution: true, usedSolution: usedSolution || !solved });
  }

  /** The words for a lesson that has been solved. */
  get verdict() {
    const { solved, usedSolution } = this.saved;
    return solved && (usedSolution ? "✓ with the solution" : "✓ solved");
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
    const answer = { set: (solved ?? last)?.set ?? [], hints, used_solution: usedSolution };
    return `  ${JSON.stringify(lesson.name)}: ${JSON.stringify(answer)}\n`;
  });
  return `version: 1\nstudent: ${JSON.stringify(student)}\nlessons:\n${lines.join("")}`;
}
