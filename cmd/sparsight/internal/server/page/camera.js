// The live camera view. It draws a box and a name on each face, and can take a photo.
import { classifyPhoto, detectFaces, hasErrorCode } from "./api.js";
import { showDialog } from "./dialogs.js";
import { convertToRegion, createElement, createName, getElement, positionOverlay } from "./dom.js";
import { formatVerdict } from "./explanation.js";
import { StatusLine } from "./status.js";

const dialog = getElement("camera", HTMLDialogElement);
const video = getElement("viewfinder", HTMLVideoElement);
const overlay = getElement("camera-boxes", HTMLElement);
const shutter = getElement("shutter", HTMLButtonElement);
const status = new StatusLine(getElement("camera-status", HTMLElement));

const liveFrameWidth = 640;
const frameIntervalMs = 100;
const retryIntervalMs = 2000;

/** @type {Record<string, string>} */
const errorMessages = {
  NotAllowedError: "The camera is blocked. Allow it in the browser’s settings for this site, or choose a photo instead.",
  NotFoundError: "No camera was found. Choose a photo instead.",
  NotReadableError: "The camera could not be started. Another program may be using it.",
};

/** Resolves to the photo that the user takes, or to no file. The camera is on only meanwhile. */
export async function takePhoto() {
  const controller = new AbortController();
  shutter.disabled = true;
  overlay.replaceChildren();
  const closed = showDialog(dialog);
  runCamera(controller.signal);
  const files = (await closed) ? [await captureFrame(video.videoWidth)] : [];
  controller.abort();
  return files;
}

/** @param {AbortSignal} signal stops the camera */
async function runCamera(signal) {
  if (!isSecureContext) return status.showError("Browsers offer the camera only on localhost or over HTTPS. Choose a photo instead.");
  status.show("Starting the camera…", "busy");
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: { ideal: 960 }, height: { ideal: 720 } } });
    const stopStream = () => stream.getTracks().forEach((track) => track.stop());
    if (signal.aborted) return stopStream();
    signal.addEventListener("abort", stopStream);
    video.srcObject = stream;
    await video.play();
  } catch (error) {
    return status.showError((error instanceof Error && errorMessages[error.name]) || error);
  }
  status.clear();
  shutter.disabled = false;
  shutter.focus();
  await annotateFrames(signal);
}

/**
 * Keeps one request in flight, so frames are dropped when the server is slower than the camera.
 * @param {AbortSignal} signal
 */
async function annotateFrames(signal) {
  while (!signal.aborted) {
    const nextFrame = sleep(frameIntervalMs);
    try {
      if (!document.hidden) overlay.replaceChildren(...(await createFrameBoxes(signal)));
      status.clear();
    } catch (error) {
      if (signal.aborted) return;
      overlay.replaceChildren();
      status.showError(error);
      await sleep(retryIntervalMs);
    }
    await nextFrame;
  }
}

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {AbortSignal} signal */
async function createFrameBoxes(signal) {
  const size = getFrameSize(liveFrameWidth);
  const frame = await captureFrame(size.width);
  /** @type {import("./api.js").Answer[]} */
  const answers = await classifyPhoto(frame, signal).catch(async (error) => {
    if (!hasErrorCode(error, "empty")) throw error;
    return (await detectFaces(frame, signal)).map(({ box }) => ({ status: box ? "unknown" : "no-face", label: null, candidates: [], box }));
  });
  return answers.filter((answer) => answer.status !== "no-face").map((answer) => {
    const { left, top, right, bottom } = convertToRegion(answer.box ?? { x: 0, y: 0, ...size }, size); // an object has no box
    const box = createElement("div", { className: `box ${answer.status}` }, createName(formatVerdict(answer)));
    return positionOverlay(box, { left: 1 - right, top, right: 1 - left, bottom }); // the video is mirrored
  });
}

/** @param {number} maxWidth */
function getFrameSize(maxWidth) {
  const width = Math.min(maxWidth, video.videoWidth);
  return { width, height: Math.round((video.videoHeight * width) / video.videoWidth) };
}

/**
 * @param {number} maxWidth
 * @returns {Promise<File>}
 */
function captureFrame(maxWidth) {
  const canvas = createElement("canvas", getFrameSize(maxWidth));
  canvas.getContext("2d")?.drawImage(video, 0, 0, canvas.width, canvas.height);
  const name = `camera ${new Date().toLocaleString("sv").replaceAll(":", ".")}.jpg`; // the Swedish locale formats dates as ISO 8601
  return new Promise((resolve) => canvas.toBlob((blob) => resolve(new File([blob ?? ""], name)), "image/jpeg", 0.92));
}
