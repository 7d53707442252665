// Builds elements. Strings always become text, never markup.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */
/** @typedef {Node | string | false | null | undefined} Child */

/**
 * A function is a listener, and `false` removes an attribute.
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === false || value === undefined) element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value))
      element.setAttribute(name, String(value));
  }
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(
    ...children.filter((child) => typeof child === "string" || child instanceof Node),
  );
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(set(document.createElement(tag), attributes), ...children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(set(element, attributes), ...children);
}

/**
 * Leaves unchanged text alone, so that it can be selected and is not read out again.
 * @param {Element} element
 * @param {string} text
 */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {"brand" | "title" | "transport" | "tools" | "trouble" | "main" | "start"} id */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} label
 * @param {(event: Event) => unknown} click
 * @param {Attributes} attributes
 */
export function button(label, click, attributes = {}) {
  return html("button", { type: "button", click, ...attributes }, label);
}

/**
 * @param {string} heading
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function panel(heading, attributes, ...children) {
  return html("section", attributes, html("h2", {}, heading), ...children);
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = html("tr", {}, ...headings.map((heading) => html("th", { scope: "col" }, heading)));
  const body = rows.map((row) => html("tr", {}, ...row.map((cell) => html("td", {}, cell))));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...body));
}

/**
 * Text with `code` and **bold**.
 * @param {string} text
 */
export function phrase(text) {
  return text.split(/(`[^`]+`|\*\*[^*]+\*\*)/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    return piece.startsWith("`")
      ? html("code", {}, piece.slice(1, -1))
      : html("b", {}, piece.slice(2, -2));
  });
}

/** @param {string} text */
export function paragraphs(text) {
  return text.split(/\n\s*\n/).map((paragraph) => html("p", {}, ...phrase(paragraph)));
}

/**
 * Says across the top of the page what is wrong, or with no text that nothing is.
 * @param {string} [text]
 */
export function alarm(text) {
  write(set(part("trouble"), { hidden: !text }), text ?? "");
}

/**
 * @param {string} name
 * @param {string} text
 */
export function download(name, text) {
  const href = `data:application/yaml,${encodeURIComponent(text)}`;
  html("a", { href, download: name }).click();
}

/** The size of the page's text in pixels, which grows with the window. */
export function rem() {
  return parseFloat(getComputedStyle(document.documentElement).fontSize);
}
