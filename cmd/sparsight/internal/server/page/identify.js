// The probe photos, each with its numbered boxes and its answers.
import { explainPhoto, galleryEvents, hasErrorCode } from "./api.js";
import { convertToRegion, createElement, createName, formatCount, getElement, positionOverlay, replaceChildrenKeepingFocus } from "./dom.js";
import { openEnrollDialog } from "./enroll.js";
import { createAnswerCard, formatVerdict } from "./explanation.js";
import { bindPhotoControls } from "./files.js";
import { showGroups } from "./groups.js";
import { getPreview, showBlob } from "./images.js";
import { getErrorMessage, StatusLine } from "./status.js";

/** @typedef {import("./api.js").Explanation} Explanation */

const results = getElement("answers", HTMLElement);
const chooseButton = getElement("choose", HTMLElement);
const status = new StatusLine(getElement("identify-status", HTMLElement));

/** @type {{file: File, element: HTMLElement}[]} */
let probes = [];
let controller = new AbortController();

/** @param {File[]} files replace the photos on display, unless there are none */
export function identifyPhotos(files) {
  if (files.length === 0) return;
  probes = files.map((file) => ({ file, element: createElement("div", { className: "probe" }) }));
  replaceChildrenKeepingFocus(results, probes.map(({ element }) => element), chooseButton);
  getElement("stage", HTMLElement).classList.add("compact");
  showGroups(files);
  answerProbes();
}

/** Answers the probes in order, and aborts any earlier run. */
async function answerProbes() {
  controller.abort();
  const { signal } = (controller = new AbortController());
  for (const [index, { file, element }] of probes.entries()) {
    status.show(probes.length > 1 ? `Identifying photo ${index + 1} of ${probes.length}…` : "Identifying…", "busy");
    const children = await createProbeContent(file, signal).catch((error) => [createElement("p", { className: "status error" }, getErrorMessage(error))]);
    if (signal.aborted) return;
    replaceChildrenKeepingFocus(element, children, chooseButton);
  }
  status.show(probes.length > 1 ? `${formatCount(probes.length, "photo")} answered.` : "");
}

/**
 * @param {File} file
 * @param {AbortSignal} signal
 */
async function createProbeContent(file, signal) {
  const [preview, explanations] = await Promise.all([getPreview(file), explainPhoto(file, signal).catch((error) => {
    if (!hasErrorCode(error, "empty")) throw error;
    return /** @type {Explanation[]} */ ([]);
  })]);
  const isGroupPhoto = explanations.length > 1; // the server could not tell which face to enrol
  const cards = explanations.map((explanation, index) => {
    const actions = !isGroupPhoto && explanation.answer.status === "unknown" ? [createEnrollButton(file)] : [];
    return createAnswerCard(explanation, isGroupPhoto ? index + 1 : undefined, actions);
  });
  const boxes = explanations.flatMap(({ answer }, index) => {
    const text = isGroupPhoto ? String(index + 1) : formatVerdict(answer);
    return answer.box ? [positionOverlay(createBox(answer, text, cards[index]), convertToRegion(answer.box, preview))] : [];
  });
  const frame = createElement("div", { className: "frame" }, showBlob(createElement("img", { alt: file.name }), preview.blob), ...boxes);
  const caption = createElement("figcaption", { className: "muted" }, createName(isGroupPhoto ? `${file.name}: ${cards.length} faces` : file.name));
  if (cards.length === 0) caption.append("There is nobody to compare this with yet.", createEnrollButton(file));
  return [createElement("figure", { className: "card photo" }, frame, caption), ...cards];
}

/** @param {File} file */
const createEnrollButton = (file) => createElement("button", { className: "enroll", onclick: () => openEnrollDialog({ files: [file] }) }, "Add to the gallery");

/**
 * Returns a box that selects its answer's card.
 * @param {import("./api.js").Answer} answer
 * @param {string} text
 * @param {HTMLElement} card
 */
function createBox(answer, text, card) {
  const box = createElement("button", { className: `box ${answer.status}`, title: formatVerdict(answer) }, createName(text));
  box.onclick = () => {
    for (const element of results.querySelectorAll(".selected")) element.classList.remove("selected");
    for (const element of [box, card]) element.classList.add("selected");
    card.focus();
  };
  return box;
}

bindPhotoControls({ choose: "choose", input: "query-file", camera: "open-camera" }, identifyPhotos);
galleryEvents.addEventListener("change", answerProbes);
