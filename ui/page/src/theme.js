// Light or dark: the system's choice, until the reader makes another.

import { button, write } from "#dom";

const system = matchMedia("(prefers-color-scheme: dark)");

const isDark = () =>
  (localStorage.getItem("theme") ?? (system.matches ? "dark" : "light")) === "dark";

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  write(toggle, isDark() ? "Light" : "Dark");
}

const toggle = button("", () => {
  localStorage.setItem("theme", isDark() ? "light" : "dark");
  apply();
});

system.addEventListener("change", apply);
apply();

export const themeButton = () => toggle;
