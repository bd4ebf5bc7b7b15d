// The dialog that shows one class, and renames or removes it. Both requests carry the
// class's ID and the revision on display, so the server rejects them if the view is stale.
import { hasErrorCode, listClasses, listSamples, removeClass, removeSample, renameClass } from "./api.js";
import { confirmAction, showDialog } from "./dialogs.js";
import { createRemovableTile, formatCount, getElement, replaceChildrenKeepingFocus } from "./dom.js";
import { openEnrollDialog } from "./enroll.js";
import { createSampleThumbnail } from "./images.js";
import { StatusLine } from "./status.js";

/** @typedef {import("./api.js").Class} Class */

const dialog = getElement("person", HTMLDialogElement);
const title = getElement("person-title", HTMLElement);
const tiles = getElement("samples", HTMLElement);
const nameField = getElement("new-name", HTMLInputElement);
const status = new StatusLine(getElement("person-status", HTMLElement));
const galleryStatus = new StatusLine(getElement("gallery-status", HTMLElement));

const irreversible = "This cannot be undone.";

/** @type {Class} */
let displayed;

/** @param {Class} target */
export function openClassDialog(target) {
  galleryStatus.clear();
  renderClass(target, []);
  status.show("Loading…", "busy");
  showDialog(dialog);
  reloadClass().then(() => status.clear(), (error) => status.showError(error));
}

/**
 * @param {Class} target
 * @param {import("./api.js").Sample[]} samples
 */
function renderClass(target, samples) {
  displayed = target;
  title.textContent = nameField.value = target.label;
  const children = samples.map(({ id, name }) => createRemovableTile(createSampleThumbnail(id), name.replace(/.*[/\\]/, ""), () => confirmRemoveSample(id)));
  replaceChildrenKeepingFocus(tiles, children, title);
}

/** Reads the revision before the samples, so that a change between the two leaves the view stale. */
async function reloadClass() {
  const { id, label } = displayed;
  const current = (await listClasses()).classes.find((entry) => entry.id === id);
  const samples = current ? await listSamples(current.label) : [];
  if (id !== displayed.id) return;
  if (current) renderClass(current, samples);
  else closeWithStatus(`${label} was removed or merged elsewhere.`);
}

/** @param {string} text */
function closeWithStatus(text) {
  dialog.close();
  galleryStatus.show(text);
}

/**
 * Runs a change, and reloads the view if the server rejects it as stale.
 * @param {string} progressText
 * @param {() => Promise<void>} change
 */
const runChange = (progressText, change) => status.runExclusive(progressText, () => change().catch(async (error) => {
  if (!hasErrorCode(error, "stale", "not-found")) throw error;
  await reloadClass();
  status.showError("This entry was changed elsewhere, so nothing was done. It now shows the current name and photos.");
}));

async function confirmRemoveClass() {
  const target = displayed;
  if (!(await confirmAction(`Remove ${target.label}?`, `${formatCount(target.samples, "photo")} will be erased from the gallery. ${irreversible}`, "Remove"))) return;
  runChange("Removing…", async () => {
    await removeClass(target);
    closeWithStatus(`Removed ${target.label}.`);
  });
}

/** @param {number} sampleId */
async function confirmRemoveSample(sampleId) {
  if (displayed.samples === 1) return confirmRemoveClass();
  if (!(await confirmAction("Remove this photo?", `It will be erased from the gallery. ${irreversible}`, "Remove"))) return;
  runChange("Removing…", async () => {
    await removeSample(sampleId);
    await reloadClass();
  });
}

async function renameOrMergeClass() {
  const [target, to] = [displayed, nameField.value];
  try {
    closeWithStatus(`Renamed ${target.label} to ${(await renameClass(target, to, false)).label}.`);
  } catch (error) {
    if (!hasErrorCode(error, "exists")) throw error;
    if (!(await confirmAction(`Merge with ${to}?`, `That name is taken. The photos of ${target.label} would join it. ${irreversible}`, "Merge"))) return;
    closeWithStatus(`Merged ${target.label} into ${(await renameClass(target, to, true)).label}.`);
  }
}

getElement("rename-form", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  runChange("Renaming…", renameOrMergeClass);
};
getElement("remove", HTMLButtonElement).onclick = confirmRemoveClass;
getElement("add-photos", HTMLButtonElement).onclick = () => {
  dialog.close();
  openEnrollDialog({ target: displayed });
};
