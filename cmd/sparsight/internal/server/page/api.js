// A client of the API that openapi.json describes.
import { getAuthHeaders, promptForToken } from "./token.js";

/**
 * @typedef {{label: string, score: number, confidence: number}} Candidate
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 * @typedef {{width: number, height: number}} Size
 * @typedef {{status: "match" | "unknown" | "no-face", label: string | null, candidates: Candidate[], box?: Box}} Answer
 * @typedef {{left: number, top: number, right: number, bottom: number}} Region
 * @typedef {{region: Region, fit: number, covered: boolean}} Block
 * @typedef {{sample: number, label: string, name: string}} Neighbour
 * @typedef {{name: string, score: number, atoms?: {view: string, cosine: number}[]}} GroupScore
 * @typedef {{answer: Answer, groups: GroupScore[], blocks: Block[], closest: Neighbour[],
 *   subject?: string, reconstruction?: string, residual?: string}} Explanation
 * @typedef {{path: string, box?: Box, cluster?: number | null, crop?: string}} Face
 * @typedef {{features: string, framing?: "photos" | "faces" | "objects"}} FeatureConfig
 * @typedef {{id: number, revision: number, label: string, samples: number, cover: number}} Class
 * @typedef {{gallery: {recipe: FeatureConfig, samples: number}, classes: Class[]}} Listing
 * @typedef {{id: number, name: string}} Sample
 * @typedef {{status: "added" | "known" | "failed", error?: string}} EnrollResult
 * @typedef {{results: EnrollResult[], first?: boolean, recipe?: FeatureConfig}} Enrolment
 * @typedef {Size & {blob: Blob}} Preview the size is the original's, to which boxes refer
 */

/** @param {string} text */
export const formatSentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** An error response. */
export class ApiError extends Error {
  /** @param {{code: string, error: string, hint?: string, results?: EnrollResult[]}} body */
  constructor({ code, error, hint, results }) {
    super((hint ? [error, hint] : [error]).map(formatSentence).join(" "));
    this.code = code;
    this.results = results;
  }
}

/** @type {(error: unknown, ...codes: string[]) => boolean} */
export const hasErrorCode = (error, ...codes) => error instanceof ApiError && codes.includes(error.code);

/** Dispatches "change" whenever this page may have changed the gallery. */
export const galleryEvents = new EventTarget();

export const notifyGalleryChanged = () => galleryEvents.dispatchEvent(new Event("change"));

/** @type {() => never} */
function throwNetworkError() {
  throw new Error("The server did not respond. Check that it is still running.");
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{query?: Record<string, string | number | boolean>, files?: File[], signal?: AbortSignal}} options
 * @returns {Promise<Response>}
 */
async function sendRequest(method, path, options = {}) {
  const { query = {}, files, signal } = options;
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const body = files && new FormData();
  for (const file of files ?? []) body?.append("image", file, file.name);
  const response = await fetch(`api/v1/${path}?${search}`, { method, body, signal, headers: getAuthHeaders() }).catch(throwNetworkError);
  if (response.ok) return response;
  if (response.status === 401) {
    if (await promptForToken()) return sendRequest(method, path, options);
    throw new ApiError({ code: "token", error: "this gallery needs a token" });
  }
  const proxyError = { code: "internal", error: `the server responded with status ${response.status}` };
  throw new ApiError(await response.json().catch(() => proxyError));
}

/** @param {Parameters<typeof sendRequest>} request */
const fetchJson = async (...request) => (await sendRequest(...request)).json().catch(throwNetworkError);

/**
 * Notifies after a failure too: the change may have been made and only its response lost.
 * @param {Parameters<typeof sendRequest>} request
 */
const changeGallery = (...request) => fetchJson(...request).finally(notifyGalleryChanged);

/** @type {(file: File, signal: AbortSignal) => Promise<Answer[]>} */
export const classifyPhoto = async (file, signal) => (await fetchJson("POST", "classify", { files: [file], signal })).answers;

/** @type {(file: File, signal: AbortSignal) => Promise<Explanation[]>} */
export const explainPhoto = async (file, signal) => (await fetchJson("POST", "explain", { files: [file], signal })).explanations;

/** @type {(file: File, signal: AbortSignal) => Promise<Face[]>} */
export const detectFaces = async (file, signal) => (await fetchJson("POST", "detect", { files: [file], signal })).faces;

/** @type {(files: File[], signal: AbortSignal) => Promise<Face[]>} */
export const clusterFaces = async (files, signal) => (await fetchJson("POST", "cluster", { query: { crops: true }, files, signal })).faces;

/** @type {(file: File) => Promise<Preview>} */
export async function fetchPreview(file) {
  const response = await sendRequest("POST", "preview", { files: [file] });
  const [width, height] = ["Image-Width", "Image-Height"].map((name) => Number(response.headers.get(name)));
  return { width, height, blob: await response.blob() };
}

/** @type {() => Promise<Listing>} */
export const listClasses = () => fetchJson("GET", "classes");

/** @type {(label: string) => Promise<Sample[]>} */
export const listSamples = async (label) => (await fetchJson("GET", "samples", { query: { label } })).samples;

/** @type {(id: number) => Promise<Blob>} */
export const fetchSampleImage = async (id) => (await sendRequest("GET", `samples/${id}/image`)).blob();

/**
 * Resolves with a result per file, even if all failed. The caller notifies after its last batch,
 * since each notification causes a refit.
 * @type {(label: string, files: File[], signal: AbortSignal) => Promise<Enrolment>}
 */
export const enrollPhotos = (label, files, signal) =>
  fetchJson("POST", "enroll", { query: { label }, files, signal }).catch((error) => {
    if (error instanceof ApiError && error.results) return { results: error.results };
    throw error;
  });

/** @type {(target: Class, to: string, merge: boolean) => Promise<{label: string}>} */
export const renameClass = ({ id, revision }, to, merge) => changeGallery("POST", `classes/${id}/rename`, { query: { revision, to, merge } });

/** @type {(target: Class) => Promise<void>} */
export const removeClass = ({ id, revision }) => changeGallery("DELETE", `classes/${id}`, { query: { revision } });

/** @type {(id: number) => Promise<void>} */
export const removeSample = (id) => changeGallery("DELETE", `samples/${id}`);
