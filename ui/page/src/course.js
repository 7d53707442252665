// The list of lessons and labs, and the way from one to another.

import { alarm, download, fill, html, part, write } from "#dom";
import { addressOf, openLesson } from "#lesson";
import { themeButton } from "#theme";
import { Work, handIn } from "#work";

const WELCOME =
  "Lossless Ethernet never drops a frame: a switch that is short of room tells its neighbour to " +
  "pause. Each lesson is a small network that starts out broken. Watch it run, move its controls, " +
  "and mend it. The switches run Weir's real pipeline in virtual time; the hosts are models.";

/**
 * @param {Lesson} lesson
 * @param {number} [number]
 */
function card(lesson, number) {
  const { verdict } = new Work(lesson);
  const tick = verdict && html("span", { class: "solved" }, verdict);
  const title = html("b", {}, number === undefined ? lesson.title : `${number}. ${lesson.title}`);
  return html(
    "li",
    {},
    html("a", { href: addressOf(lesson) }, title, tick, html("span", {}, lesson.description)),
  );
}

/** @param {Lesson[]} lessons */
function handInForm(lessons) {
  const name = html("input", { type: "text", required: true, autocomplete: "name" });
  name.value = localStorage.getItem("student") ?? "";
  name.addEventListener("input", () => localStorage.setItem("student", name.value));
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const student = name.value.trim();
    download(`weir-course-${student.replaceAll(/\s+/g, "-")}.yaml`, handIn(lessons, student));
  };
  return html(
    "form",
    { class: "hand-in", submit },
    html(
      "span",
      {},
      "This browser keeps your work. To give it to an instructor, save it as one file.",
    ),
    html("label", {}, "Your name ", name),
    html("button", {}, "Hand in"),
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
    html("ol", { class: "cards" }, ...lessons.map((lesson, index) => card(lesson, index + 1))),
    lessons.length > 0 && handInForm(lessons),
    labs.length > 0 && html("h2", {}, "Labs to play with, with every control"),
    html("ul", { class: "cards labs" }, ...labs.map((lab) => card(lab))),
  ).className = "index";
}

/** @param {Lesson[]} all */
export function runCourse(all) {
  const [lessons, labs] = [
    all.filter((lesson) => lesson.solution),
    all.filter((lesson) => !lesson.solution),
  ];
  let visit = new AbortController();
  const go = () => {
    visit.abort();
    visit = new AbortController();
    alarm();
    const id = new URLSearchParams(
      `id=${location.hash.slice(1).replaceAll(/[+&]/g, encodeURIComponent)}`,
    ).get("id");
    const lesson = all.find((candidate) => candidate.id === id);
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
