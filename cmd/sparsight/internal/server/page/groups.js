// Groups the faces of several photos by person, and enrols a group under a name.
import { clusterFaces, hasErrorCode, listClasses } from "./api.js";
import { createElement, createName, formatCount, getElement } from "./dom.js";
import { openEnrollDialog } from "./enroll.js";
import { getPreview } from "./images.js";
import { StatusLine } from "./status.js";

/** @typedef {import("./api.js").Face & {crop: string}} CroppedFace */

const card = getElement("grouping", HTMLElement);
const list = getElement("groups", HTMLElement);
const startButton = getElement("group", HTMLButtonElement);
const status = new StatusLine(getElement("groups-status", HTMLElement));

let controller = new AbortController();

/**
 * Grouping needs the face networks. Unless the gallery is empty or uses them, it waits for a click.
 * @param {File[]} files
 */
export async function showGroups(files) {
  controller.abort();
  const { signal } = (controller = new AbortController());
  list.replaceChildren();
  status.clear();
  card.hidden = startButton.hidden = true;
  const gallery = files.length > 1 && (await listClasses().then((listing) => listing.gallery, () => undefined));
  if (!gallery || signal.aborted || (gallery.samples > 0 && gallery.recipe.framing === "objects")) return;
  card.hidden = false;
  startButton.onclick = () => groupPhotos(files, signal);
  if (gallery.samples === 0 || ["hybrid", "embedding"].includes(gallery.recipe.features)) await groupPhotos(files, signal);
  else startButton.hidden = false;
}

/**
 * @param {File[]} files
 * @param {AbortSignal} signal
 */
async function groupPhotos(files, signal) {
  if (document.activeElement === startButton) getElement("groups-title", HTMLElement).focus();
  startButton.hidden = true;
  try {
    const previews = await loadPreviews(files, signal);
    status.show("Grouping faces…", "busy");
    const faces = previews.length > 0 ? await clusterFaces(previews, signal) : [];
    renderGroups(faces.filter(/** @returns {face is CroppedFace} */ (face) => face.crop !== undefined));
  } catch (error) {
    if (signal.aborted) return;
    status.showError(error);
    startButton.hidden = false;
  }
}

/**
 * Returns the previews of the files that are images. All must fit in one request, and originals would not.
 * @param {File[]} files
 * @param {AbortSignal} signal
 */
async function loadPreviews(files, signal) {
  const previews = [];
  for (const [index, file] of files.entries()) {
    status.show(`Reading photo ${index + 1} of ${files.length}…`, "busy");
    try {
      previews.push(new File([(await getPreview(file)).blob], file.name));
    } catch (error) {
      if (!hasErrorCode(error, "unsupported", "unusable", "too-large")) throw error; // these show beside the photo's answer
    }
    signal.throwIfAborted();
  }
  return previews;
}

/** @param {CroppedFace[]} faces */
function renderGroups(faces) {
  const clusters = Map.groupBy(faces, (face) => face.cluster ?? 0);
  const singletons = clusters.get(0) ?? [];
  const groups = [...clusters].filter(([cluster]) => cluster > 0).sort(([a], [b]) => a - b);
  list.replaceChildren(
    ...groups.map(([cluster, members]) => createGroup(`Group ${cluster}`, members)),
    ...singletons.map((face) => createGroup(face.path, [face])));
  const unmatched = singletons.length > 0 ? `, and ${formatCount(singletons.length, "face")} that matched no other` : "";
  status.show(faces.length > 0 ? `${formatCount(groups.length, "group")}${unmatched}.` : "No face was found.");
}

/**
 * @param {string} name
 * @param {CroppedFace[]} faces
 */
function createGroup(name, faces) {
  const title = createElement("h4", {}, createName(name), createName(formatCount(faces.length, "face"), "muted"));
  const button = createElement("button", { ariaLabel: `Name ${name}` }, "Name…");
  button.onclick = async () => {
    const label = await openEnrollDialog({ files: faces.map(convertCropToFile) });
    if (label) title.replaceChildren(createName(label), createName("in the gallery", "muted"));
  };
  const crops = faces.map(({ crop, path }) => createElement("img", { src: crop, alt: path, title: path }));
  return createElement("li", { className: faces.length > 1 ? "group" : "group single" },
    createElement("header", {}, title, button), createElement("div", { className: "crops" }, ...crops));
}

/** @param {CroppedFace} face */
function convertCropToFile({ crop, path }) {
  return new File([Uint8Array.from(atob(crop.split(",")[1]), (character) => character.charCodeAt(0))], path);
}
