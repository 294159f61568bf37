/* exported html, svg, draw, bytes, section, legend, showTip, hideTip, explain, pageWidth, byID */

/** @param {string} id */
function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

function pageWidth() {
  return Math.max(byID("report").clientWidth, 320);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Content} content
 */
function html(tag, className, ...content) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...content.filter((item) => item !== null));
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 */
function svg(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/**
 * @param {Element} parent
 * @param {Parameters<typeof svg>} shape
 */
function draw(parent, ...shape) {
  return parent.appendChild(svg(...shape));
}

/**
 * Prints a size as the text report does.
 * @param {number} size
 */
function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let value = size;
  let unit = 0;
  for (; value >= 1023.5 && unit < units.length - 1; unit++) value /= 1024;
  const decimals = unit >= 3 ? 2 : value >= 100 || Number.isInteger(value) ? 0 : 1;
  return size === 0 ? "0" : `${value.toFixed(decimals)} ${units[unit]}`;
}

/**
 * @param {string} title
 * @param {...Content} content
 */
function section(title, ...content) {
  return html("section", "", html("h2", "", title), ...content);
}

/** @param {([string, string] | null)[]} entries a class, or "" for no swatch, and its meaning */
function legend(entries) {
  return html("div", "controls legend", ...entries.map((entry) => entry && html("span", "", entry[0] ? html("i", entry[0]) : null, entry[1])));
}

/**
 * @param {MouseEvent} event
 * @param {Content[]} content
 */
function showTip(event, content) {
  const gap = 14;
  const tip = byID("tip");
  tip.replaceChildren(html("div", "", ...content));
  tip.hidden = false;
  tip.style.left = "0";
  const below = event.clientY + gap;
  tip.style.left = `${Math.max(Math.min(event.clientX + gap, innerWidth - tip.offsetWidth - gap), 0)}px`;
  tip.style.top = `${below + tip.offsetHeight > innerHeight ? Math.max(event.clientY - gap - tip.offsetHeight, 0) : below}px`;
}

function hideTip() {
  byID("tip").hidden = true;
}

/**
 * @param {SVGElement} shape
 * @param {() => Content[]} describe
 */
function explain(shape, describe) {
  shape.addEventListener("pointermove", (event) => showTip(event, describe()));
  shape.addEventListener("pointerleave", hideTip);
}
