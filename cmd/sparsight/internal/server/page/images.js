// An <img> cannot send the token, so images are fetched by script, each as it scrolls into view.
import { fetchPreview, fetchSampleImage } from "./api.js";
import { createElement } from "./dom.js";

/** An image with no source would get the browser's own border and icon. */
const placeholder = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>";

/** @type {WeakMap<Element, () => Promise<Blob>>} */
const loaders = new WeakMap();

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting || !(target instanceof HTMLImageElement)) continue;
    observer.unobserve(target);
    // A vector, a removed sample and a file that is not an image keep the placeholder.
    loaders.get(target)?.().then((blob) => showBlob(target, blob), () => {});
  }
}, { rootMargin: "200px" });

/** @param {() => Promise<Blob>} load */
function createLazyImage(load) {
  const image = createElement("img", { alt: "", src: placeholder });
  loaders.set(image, load);
  observer.observe(image);
  return image;
}

/**
 * @param {HTMLImageElement} image
 * @param {Blob} blob
 */
export function showBlob(image, blob) {
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  return image;
}

/** @type {WeakMap<File, Promise<import("./api.js").Preview>>} */
const previews = new WeakMap();

/**
 * Returns the server's rendering of a file. Browsers lack some formats, and ignore the orientation of others.
 * @param {File} file
 */
export function getPreview(file) {
  const preview = previews.get(file) ?? fetchPreview(file);
  previews.set(file, preview);
  preview.catch(() => previews.delete(file));
  return preview;
}

/** @param {number} sampleId */
export const createSampleThumbnail = (sampleId) => createLazyImage(() => fetchSampleImage(sampleId));

/** @param {File} file */
export const createFileThumbnail = (file) => createLazyImage(async () => (await getPreview(file)).blob);
