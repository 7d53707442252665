// Starts whichever of its three selves the page is to be.

import { runCourse } from "#course";
import { part } from "#dom";
import { watchLive } from "#live";
import { showReport } from "#replay";

/** @type {Start} */
const start = JSON.parse(part("start").textContent ?? "");
if (start.mode === "course") runCourse(start.lessons);
else if (start.mode === "live") watchLive();
else showReport(start);
