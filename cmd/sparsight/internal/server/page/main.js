import { getElement } from "./dom.js";
import { addPhotos } from "./enroll.js";
import { listenForFiles } from "./files.js";
import { reloadGallery } from "./gallery.js";
import { identifyPhotos } from "./identify.js";
import { onUnlockRequested, storeTokenFromUrl } from "./token.js";

listenForFiles((files) => {
  if (getElement("enroll", HTMLDialogElement).open) addPhotos(files);
  else if (!document.querySelector("dialog[open]")) identifyPhotos(files);
});
onUnlockRequested(reloadGallery);
addEventListener("hashchange", () => storeTokenFromUrl() && reloadGallery());
storeTokenFromUrl();
reloadGallery();
