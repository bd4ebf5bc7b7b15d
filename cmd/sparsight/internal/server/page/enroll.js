// The dialog that enrols photos under a name.
import { enrollPhotos, formatSentence, listClasses, notifyGalleryChanged } from "./api.js";
import { confirmAction, showDialog } from "./dialogs.js";
import { createElement, createRemovableTile, formatCount, getElement } from "./dom.js";
import { bindPhotoControls } from "./files.js";
import { createFileThumbnail } from "./images.js";
import { getErrorMessage, StatusLine } from "./status.js";

/** @typedef {{file: File, tile: HTMLElement, caption: HTMLElement, status?: import("./api.js").EnrollResult["status"]}} Photo */

const dialog = getElement("enroll", HTMLDialogElement);
const form = getElement("enroll-form", HTMLFormElement);
const nameField = getElement("enroll-name", HTMLInputElement);
const tiles = getElement("enroll-photos", HTMLElement);
const closeButton = getElement("enroll-close", HTMLButtonElement);
const status = new StatusLine(getElement("enroll-status", HTMLElement));
const galleryStatus = new StatusLine(getElement("gallery-status", HTMLElement));

// These keep a request within the server's limits of 64 MiB and one minute.
const maxBatchBytes = 60 * 2 ** 20;
const maxBatchPhotos = 64;

const objectGalleryWarning = "No face was found, so this is now a gallery of objects, which compares whole pictures. " +
  "If you meant faces, remove it and start with clearer photos.";

/** The state of one opening of the dialog. Closing the dialog aborts its requests. */
let session = createSession();

/** @param {number} [classId] the class that the user has chosen to add to */
function createSession(classId) {
  return { classId, confirmedLabel: "", photos: /** @type {Set<Photo>} */ (new Set()), controller: new AbortController() };
}

/**
 * @param {{target?: import("./api.js").Class, files?: File[]}} options
 * @returns {Promise<string | undefined>} when the dialog closes: the name, if photos were enrolled
 */
export async function openEnrollDialog({ target, files = [] } = {}) {
  const current = (session = createSession(target?.id));
  nameField.value = target?.label ?? "";
  closeButton.textContent = "Cancel";
  form.ariaBusy = null;
  galleryStatus.clear();
  tiles.replaceChildren();
  addPhotos(files);
  await showDialog(dialog);
  current.controller.abort();
  return [...current.photos].some(isEnrolled) ? current.confirmedLabel : undefined;
}

/** @param {Photo} photo */
const isEnrolled = (photo) => photo.status === "added" || photo.status === "known";

/** @param {File[]} files */
export function addPhotos(files) {
  if (!form.ariaBusy) status.clear();
  for (const file of files) {
    const tile = createRemovableTile(createFileThumbnail(file), file.name, () => {
      session.photos.delete(photo);
      tile.remove();
      getElement("enroll-choose", HTMLElement).focus();
    });
    const photo = { file, tile, caption: createElement("span", { className: "result" }) };
    tile.append(photo.caption);
    tiles.append(tile);
    session.photos.add(photo);
  }
}

/**
 * Splits photos into the fewest batches that fit the limits. Each takes every nth photo, so the
 * first, from which an empty gallery infers its framing, is an even sample of them all.
 * @param {Photo[]} photos
 */
function splitIntoBatches(photos) {
  /** @param {Photo[]} batch */
  const fitsLimit = (batch) => batch.length === 1 || batch.reduce((sum, { file }) => sum + file.size, 0) <= maxBatchBytes;
  for (let batchCount = Math.ceil(photos.length / maxBatchPhotos); ; batchCount++) {
    const batches = [...Map.groupBy(photos, (_, index) => index % batchCount).values()];
    if (batches.every(fitsLimit)) return batches;
  }
}

/**
 * Asks before adding to an existing class that the user has not chosen.
 * @param {string} label
 * @param {typeof session} current
 */
async function confirmLabel(label, current) {
  const existing = (await listClasses()).classes.find((entry) => entry.label === label.normalize());
  current.controller.signal.throwIfAborted();
  if (!existing || existing.id === current.classId) return true;
  const consequence = `${label} is already in the gallery, with ${formatCount(existing.samples, "photo")}. For a different person, use another name.`;
  return confirmAction(`Add to the existing ${label}?`, consequence, "Add to them");
}

/**
 * @param {Photo} photo
 * @param {import("./api.js").EnrollResult} result
 */
function showResult(photo, result) {
  photo.status = photo.tile.className = result.status;
  photo.caption.textContent = { added: "Added", known: "Already in the gallery", failed: formatSentence(result.error ?? "failed") }[result.status];
}

/**
 * @param {string} label
 * @param {Photo[]} photos
 */
function summarizeResults(label, photos) {
  const { added = [], known = [], failed = [] } = Object.groupBy(photos, (photo) => photo.status ?? "pending");
  return [
    `Added ${formatCount(added.length, "photo")} of ${label}.`,
    known.length > 0 && `${formatCount(known.length, "was", "were")} already there.`,
    failed.length > 0 && `${failed.length} could not be used.`,
  ].filter(Boolean).join(" ");
}

/**
 * Sends photos, shows the result beside each, and returns a summary.
 * @param {string} label
 * @param {Photo[]} photos
 * @param {AbortSignal} signal
 */
async function sendPhotos(label, photos, signal) {
  let warning = "";
  let sentCount = 0;
  for (const batch of splitIntoBatches(photos)) {
    status.show(`Adding photos: ${sentCount} of ${photos.length} done…`, "busy");
    const { results, first, recipe } = await enrollPhotos(label, batch.map((photo) => photo.file), signal);
    batch.forEach((photo, index) => showResult(photo, results[index]));
    if (first && recipe?.framing === "objects") warning = ` ${objectGalleryWarning}`;
    sentCount += batch.length;
  }
  return summarizeResults(label, photos) + warning;
}

/** @param {typeof session} current */
async function submitPhotos(current) {
  const label = nameField.value.trim();
  const pending = [...current.photos].filter((photo) => !isEnrolled(photo));
  if (pending.length === 0) return status.showError("Choose or take at least one new photo.");
  if (label !== current.confirmedLabel && !(await confirmLabel(label, current))) return;
  current.confirmedLabel = label;
  const summary = await sendPhotos(label, pending, current.controller.signal).finally(notifyGalleryChanged);
  galleryStatus.show(summary);
  if (pending.every((photo) => photo.status === "added") && [...current.photos].every((photo) => photo.status)) return dialog.close();
  status.show(summary, pending.some(isEnrolled) ? "" : "error");
  closeButton.textContent = "Close";
}

bindPhotoControls({ choose: "enroll-choose", input: "enroll-files", camera: "enroll-camera" }, addPhotos);
form.onsubmit = async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  const current = session;
  form.ariaBusy = "true";
  try {
    await submitPhotos(current);
  } catch (error) {
    if (!current.controller.signal.aborted) status.showError(`${getErrorMessage(error)} Adding the same photos again is safe.`);
    else if (current === session) galleryStatus.show("Stopped adding. Photos that were already stored remain in the gallery.");
  } finally {
    if (current === session) form.ariaBusy = null;
  }
};
