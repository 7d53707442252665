// The one page serves as the course, as a live view or as a report. The server says which.

import { runCourse } from "#course";
import { part } from "#dom";
import { watchLive } from "#live";
import { showReport } from "#replay";

/** @type {Start} */
const start = JSON.parse(part("start").textContent ?? "");
if (start.mode === "course") runCourse(start.lessons);
else if (start.mode === "live") watchLive();
else showReport(start);
