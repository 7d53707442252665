// The list of lessons and labs, and the way from one to another.

import { alarm, fill, html, part, write } from "#dom";
import { addressOf, isSolved, openLesson } from "#lesson";
import { themeButton } from "#theme";

const WELCOME =
  "Lossless Ethernet never drops a frame: a switch that is short of room tells its neighbour to " +
  "pause. Each lesson is a small network that starts out broken. Watch it run, move its controls, " +
  "and mend it. The switches run Weir's real pipeline in virtual time; the hosts are models.";

/**
 * @param {Lesson} lesson
 * @param {number} [number]
 */
function card(lesson, number) {
  const tick =
    number !== undefined && isSolved(lesson) && html("span", { class: "solved" }, "✓ solved");
  const title = html("b", {}, number === undefined ? lesson.title : `${number}. ${lesson.title}`);
  return html(
    "li",
    {},
    html("a", { href: addressOf(lesson) }, title, tick, html("span", {}, lesson.description)),
  );
}

/**
 * @param {Lesson[]} lessons
 * @param {Lesson[]} labs
 */
function showIndex(lessons, labs) {
  fill(part("transport"));
  fill(part("tools"), themeButton());
  fill(
    part("main"),
    lessons.length > 0 && html("p", { class: "welcome" }, WELCOME),
    html("ol", { class: "cards" }, ...lessons.map((it, index) => card(it, index + 1))),
    labs.length > 0 && html("h2", {}, "Labs to play with, with every control"),
    html("ul", { class: "cards labs" }, ...labs.map((it) => card(it))),
  ).className = "index";
}

/** @param {Lesson[]} all */
export function runCourse(all) {
  const [lessons, labs] = [all.filter((it) => it.solution), all.filter((it) => !it.solution)];
  let visit = new AbortController();
  const go = () => {
    visit.abort();
    visit = new AbortController();
    alarm();
    const id = new URLSearchParams(
      `id=${location.hash.slice(1).replaceAll(/[+&]/g, encodeURIComponent)}`,
    ).get("id");
    const lesson = all.find((it) => it.id === id);
    const number = lesson ? lessons.indexOf(lesson) + 1 : 0;
    const title = lesson ? `${number ? `${number}. ` : ""}${lesson.title}` : "Learn PFC and ECN";
    write(part("title"), title);
    document.title = `${title} · Weir`;
    write(part("brand"), lesson ? "‹ Weir" : "Weir");
    if (lesson) openLesson(lesson, lessons[number], visit.signal);
    else showIndex(lessons, labs);
  };
  addEventListener("hashchange", go);
  go();
}
