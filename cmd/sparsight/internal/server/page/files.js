// The sources of photos: the file chooser, the camera, drops and pastes.
import { takePhoto } from "./camera.js";
import { getElement } from "./dom.js";

/**
 * Connects a file chooser and a camera button to onFiles.
 * @param {{choose: string, input: string, camera: string}} ids of the controls
 * @param {(files: File[]) => void} onFiles
 */
export function bindPhotoControls(ids, onFiles) {
  const input = getElement(ids.input, HTMLInputElement);
  getElement(ids.choose, HTMLButtonElement).onclick = () => input.click();
  getElement(ids.camera, HTMLButtonElement).onclick = () => takePhoto().then(onFiles);
  input.onchange = () => {
    onFiles([...(input.files ?? [])]);
    input.value = ""; // so that the same file can be chosen again
  };
}

/**
 * Receives the files and directories that are dropped or pasted anywhere on the page.
 * @param {(files: File[]) => void} onFiles
 */
export function listenForFiles(onFiles) {
  /** @param {boolean} isDragging */
  const setHighlight = (isDragging) => (document.querySelector("dialog[open]") ?? document.body).classList.toggle("dropping", isDragging);
  /** @type {(event: Event, data: DataTransfer | null) => void} */
  const handleTransfer = (event, data) => {
    setHighlight(false);
    if (!data?.files.length) return;
    event.preventDefault();
    Promise.all([...data.items].map(readItem)).then((files) => onFiles(files.flat()));
  };
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setHighlight(true);
  });
  document.addEventListener("dragleave", () => setHighlight(false));
  document.addEventListener("drop", (event) => handleTransfer(event, event.dataTransfer));
  document.addEventListener("paste", (event) => handleTransfer(event, event.clipboardData));
}

/** @param {DataTransferItem} item */
function readItem(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (entry?.isDirectory) return readEntry(entry);
  return file ? [file] : [];
}

const naturalOrder = new Intl.Collator("en", { numeric: true });

/**
 * Returns the files at or under an entry, in natural order and without hidden ones.
 * @param {FileSystemEntry} entry
 * @returns {Promise<File[]>}
 */
async function readEntry(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject))];
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {FileSystemEntry[]} */
  const children = [];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length > 0;) children.push(...batch);
  const visible = children.filter(({ name }) => !name.startsWith(".")).sort((a, b) => naturalOrder.compare(a.name, b.name));
  return (await Promise.all(visible.map(readEntry))).flat();
}
