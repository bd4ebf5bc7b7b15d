// Renders an answer and its explanation.
import { createElement, createName, formatPercent, positionOverlay } from "./dom.js";
import { createSampleThumbnail } from "./images.js";

/** @typedef {import("./api.js").Explanation} Explanation */

/** @param {import("./api.js").Answer} answer */
export const formatVerdict = (answer) => answer.label ?? (answer.status === "no-face" ? "No face" : "Unknown");

/** @param {import("./api.js").Answer} answer */
function formatReason({ status, candidates: [best] }) {
  if (!best) return "Nothing here could be compared with the gallery. Try a nearer, brighter photo that faces the camera.";
  const confidence = formatPercent(best.confidence);
  return status === "match" ? `Confidence ${confidence}` : `The best confidence is ${confidence}, and a match needs 50%.`;
}

/**
 * @param {Explanation} explanation
 * @param {number | undefined} boxNumber
 * @param {HTMLElement[]} actions
 */
export function createAnswerCard(explanation, boxNumber, actions) {
  const { answer, subject, reconstruction, residual, closest, groups } = explanation;
  const atoms = groups.find((group) => group.atoms && group.atoms.length > 1)?.atoms;
  const panels = [
    subject && createSubjectPanel(explanation.blocks, subject),
    reconstruction && createImagePanel("Reconstruction", reconstruction),
    residual && createImagePanel("Residual", residual),
    closest.length > 0 && createClosestPanel(closest),
    answer.candidates.length > 0 && createCandidatesPanel(answer.candidates),
    groups.length > 1 && createGroupsPanel(groups),
    atoms && createAtomsPanel(atoms),
  ];
  const badge = boxNumber ? [createElement("span", { className: "badge" }, String(boxNumber))] : [];
  const heading = createElement("div", {},
    createElement("h3", {}, ...badge, createName(formatVerdict(answer))), createElement("p", { className: "muted" }, formatReason(answer)));
  return createElement("article", { className: `card answer ${answer.status}`, tabIndex: -1 },
    createElement("header", {}, heading, ...actions),
    createElement("div", { className: "evidence" }, ...panels.filter((panel) => panel instanceof HTMLElement)));
}

/** @type {(className: string, title: string, ...content: Node[]) => HTMLElement} */
const createPanel = (className, title, ...content) => createElement("div", { className }, createElement("h4", {}, title), ...content);

/** @type {(title: string, src: string, overlays?: Node[]) => HTMLElement} */
const createImagePanel = (title, src, overlays = []) =>
  createPanel("subject", title, createElement("div", { className: "frame" }, createElement("img", { src, alt: title }), ...overlays));

/** @type {(...entries: [className: string, text: string][]) => HTMLElement} */
const createLegend = (...entries) =>
  createElement("p", { className: "legend" }, ...entries.map(([className, text]) => createElement("span", { className }, text)));

/**
 * Tints each block orange if the best class fits it badly, and otherwise blue in proportion to the fit.
 * @param {import("./api.js").Block[]} blocks
 * @param {string} subject
 */
function createSubjectPanel(blocks, subject) {
  if (blocks.length < 2) return createImagePanel("What was compared", subject);
  const maxFit = Math.max(1e-6, ...blocks.map((block) => block.fit));
  const tints = blocks.map(({ region, fit, covered }) => {
    const tint = positionOverlay(createElement("div", { className: covered ? "block poor-fit" : "block" }), region);
    tint.style.setProperty("--fit", String(Math.max(fit, 0) / maxFit));
    return tint;
  });
  const panel = createImagePanel("Fit by region", subject, tints);
  panel.append(createLegend(["good-fit", "Fits well"], ["poor-fit", "Fits badly"]));
  return panel;
}

/** @param {import("./api.js").Neighbour[]} closest */
function createClosestPanel(closest) {
  const tiles = closest.slice(0, 3).map(({ sample, label }) => createElement("li", {}, createSampleThumbnail(sample), createName(label)));
  return createPanel("closest", "Closest in the gallery", createElement("ul", { className: "tiles" }, ...tiles));
}

/** @type {(name: string, fraction: number, className: string, value?: string) => HTMLElement} */
function createBarRow(name, fraction, className, value = formatPercent(fraction)) {
  const bar = createElement("div", { className: `bar ${className}` });
  bar.style.setProperty("--length", formatPercent(Math.max(fraction, 0)));
  return createElement("li", {}, createName(name), createElement("span", { className: "muted" }, value), bar);
}

/** @param {import("./api.js").Candidate[]} candidates */
function createCandidatesPanel(candidates) {
  const rows = candidates.map(({ label, confidence }, index) => createBarRow(label, confidence, index === 0 && confidence >= 0.5 ? "thresholded filled" : "thresholded"));
  return createPanel("bars", "Confidence", createElement("ol", {}, ...rows), createLegend(["threshold", "Needed for a match"]));
}

/** @param {import("./api.js").GroupScore[]} groups */
function createGroupsPanel(groups) {
  const total = groups.reduce((sum, { score }) => sum + Math.max(score, 0), Number.EPSILON);
  const rows = groups.map(({ name, score }) => createBarRow(name, score / total, "filled", score.toFixed(3)));
  return createPanel("bars", "Score by feature group", createElement("ol", {}, ...rows));
}

/**
 * Highlights the nearest atom, which shows whether the face was matched as bare or as occluded.
 * @param {{view: string, cosine: number}[]} atoms nearest first
 */
function createAtomsPanel(atoms) {
  const rows = atoms.slice(0, 3).map(({ view, cosine }, index) => createBarRow(view, cosine, index === 0 ? "filled" : "", cosine.toFixed(2)));
  return createPanel("bars", "Nearest view of the best name", createElement("ol", {}, ...rows));
}
