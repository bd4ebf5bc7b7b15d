// The list of enrolled classes.
import { galleryEvents, hasErrorCode, listClasses } from "./api.js";
import { openClassDialog } from "./class.js";
import { createElement, createName, formatCount, getElement, replaceChildrenKeepingFocus } from "./dom.js";
import { openEnrollDialog } from "./enroll.js";
import { createSampleThumbnail } from "./images.js";
import { StatusLine } from "./status.js";

const tiles = getElement("people", HTMLElement);
const summary = getElement("gallery-summary", HTMLElement);
const emptyState = getElement("nobody", HTMLElement);
const searchField = getElement("search", HTMLInputElement);
const moreButton = getElement("more", HTMLButtonElement);
const addButton = getElement("add", HTMLButtonElement);
const status = new StatusLine(getElement("listing-status", HTMLElement));

const pageSize = 24;
const retryIntervalMs = 2000;

let visibleCount = pageSize;
let latestRequestId = 0; // a slow response must not replace a later one

/** @type {import("./api.js").Listing | undefined} */
let listing;

export async function reloadGallery() {
  const requestId = ++latestRequestId;
  try {
    const current = await listClasses();
    if (requestId !== latestRequestId) return;
    status.clear();
    const isUnchanged = JSON.stringify(current.classes) === JSON.stringify(listing?.classes);
    listing = current;
    if (!isUnchanged) renderGallery(); // a needless render would lose the click that focused the window
  } catch (error) {
    if (requestId !== latestRequestId) return;
    listing = undefined;
    summary.textContent = "";
    emptyState.hidden = true;
    status.showError(error);
    if (!hasErrorCode(error, "token")) setTimeout(() => requestId === latestRequestId && reloadGallery(), retryIntervalMs);
  }
}

/** @param {string} text */
const foldText = (text) => text.normalize("NFD").replace(/\p{Mark}/gu, "").replaceAll("_", " ").toLowerCase();

function renderGallery() {
  if (!listing) return;
  const { classes } = listing;
  const terms = foldText(searchField.value).split(/\s+/).filter(Boolean);
  const matches = classes.filter(({ label }) => terms.every((term) => foldText(label).includes(term)));
  replaceChildrenKeepingFocus(tiles, matches.slice(0, visibleCount).map(createClassTile), addButton);
  if (emptyState.contains(document.activeElement) && classes.length > 0) addButton.focus();
  moreButton.hidden = matches.length <= visibleCount;
  searchField.hidden = classes.length <= 6 && terms.length === 0;
  emptyState.hidden = classes.length > 0;
  summary.textContent = terms.length > 0 ? `${formatCount(matches.length, "name")} found` : summarizeGallery(listing);
}

/** @param {import("./api.js").Listing} listing */
function summarizeGallery({ gallery, classes }) {
  if (classes.length === 0) return "";
  if (gallery.recipe.features === "matrix") return `${formatCount(classes.length, "class", "classes")} of feature vectors, which photos cannot be compared with`;
  const subjects = gallery.recipe.framing === "objects" ? formatCount(classes.length, "object") : formatCount(classes.length, "person", "people");
  return `${subjects}, ${formatCount(gallery.samples, "photo")}`;
}

/** @param {import("./api.js").Class} entry */
function createClassTile(entry) {
  const content = [createSampleThumbnail(entry.cover), createName(entry.label), createName(formatCount(entry.samples, "photo"), "muted")];
  return createElement("li", {}, createElement("button", { id: `class-${entry.id}`, className: "person", onclick: () => openClassDialog(entry) }, ...content));
}

searchField.oninput = () => {
  visibleCount = pageSize;
  renderGallery();
};
moreButton.onclick = () => {
  const firstNewIndex = visibleCount;
  visibleCount += 4 * pageSize;
  renderGallery();
  tiles.children[firstNewIndex]?.querySelector("button")?.focus();
};
addButton.onclick = getElement("add-first", HTMLButtonElement).onclick = () => openEnrollDialog();
galleryEvents.addEventListener("change", reloadGallery);
addEventListener("focus", reloadGallery); // another tab or a terminal may have changed the gallery
