// DOM helpers. Text enters the document only as text nodes, never as markup.

/**
 * Returns an element of index.html.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function getElement(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`#${id} is not a ${type.name}`);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Shows a user's text in full, wrapped at underscores too, with its own text direction.
 * @param {string} text
 */
export function createName(text, className = "") {
  const parts = text.split(/(?<=_)/).flatMap((part) => [part, createElement("wbr", {})]);
  return createElement("span", { className: `name ${className}`, dir: "auto" }, ...parts);
}

/**
 * @param {number} count
 * @param {string} singular
 */
export const formatCount = (count, singular, plural = `${singular}s`) => `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;

/** @param {number} fraction rounded down, so that a confidence under 0.5 never shows as 50% */
export const formatPercent = (fraction) => `${Math.floor(100 * fraction)}%`;

/**
 * Positions an element over a region of its parent, given in fractions.
 * @param {HTMLElement} element
 * @param {import("./api.js").Region} region
 */
export function positionOverlay(element, { left, top, right, bottom }) {
  element.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${100 * edge}%`).join(" ");
  return element;
}

/** @type {(box: import("./api.js").Box, size: import("./api.js").Size) => import("./api.js").Region} */
export function convertToRegion(box, { width, height }) {
  const [left, top] = [Math.max(box.x / width, 0), Math.max(box.y / height, 0)];
  return { left, top, right: Math.min((box.x + box.width) / width, 1), bottom: Math.min((box.y + box.height) / height, 1) };
}

/**
 * Replaces the children of parent. If one of them had the focus, the focus moves to the
 * new element with the same id, or else to fallback.
 * @param {HTMLElement} parent
 * @param {Node[]} children
 * @param {HTMLElement} fallback
 */
export function replaceChildrenKeepingFocus(parent, children, fallback) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(...children);
  if (focused) (document.getElementById(focused.id) ?? fallback).focus({ preventScroll: true });
}

/**
 * Returns a grid item with an image, its name and a remove button.
 * @param {HTMLImageElement} image
 * @param {string} name
 * @param {() => void} onclick
 */
export function createRemovableTile(image, name, onclick) {
  const button = createElement("button", { type: "button", className: "remove-tile", ariaLabel: `Remove ${name}`, onclick }, createElement("span", {}, "×"));
  return createElement("li", {}, image, createName(name, "muted"), button);
}
