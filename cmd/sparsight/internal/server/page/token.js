// The token is sent in a header and never in a cookie, which a browser would also
// send to the other ports of the same host.
import { showDialog } from "./dialogs.js";
import { getElement } from "./dom.js";
import { StatusLine } from "./status.js";

const dialog = getElement("unlock", HTMLDialogElement);
const field = getElement("token", HTMLInputElement);
const unlockButton = getElement("enter-token", HTMLButtonElement);
const status = new StatusLine(getElement("unlock-status", HTMLElement));

/** @type {Promise<boolean> | undefined} shared by the requests that are rejected together */
let pendingPrompt;

/** @returns {Record<string, string>} */
export function getAuthHeaders() {
  const token = sessionStorage.getItem("token");
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/** Moves the token of the URL that the server printed out of the address bar, and returns whether there was one. */
export function storeTokenFromUrl() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token || /[^!-~]/.test(token)) return false;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
  dialog.close("url");
  unlockButton.hidden = true;
  return true;
}

/** Resolves to true if the user entered a token. After a cancellation, only the unlock button prompts again. */
export async function promptForToken() {
  if (!unlockButton.hidden) return false;
  return (pendingPrompt ??= showPrompt().finally(() => (pendingPrompt = undefined)));
}

async function showPrompt() {
  field.value = "";
  status.show(sessionStorage.getItem("token") ? "That token was not accepted." : "", "error");
  if (await showDialog(dialog)) sessionStorage.setItem("token", field.value.trim());
  unlockButton.hidden = dialog.returnValue !== "";
  if (!unlockButton.hidden) unlockButton.focus();
  return unlockButton.hidden;
}

/** @param {() => void} retry repeats a request, which then prompts for the token */
export function onUnlockRequested(retry) {
  unlockButton.onclick = () => {
    unlockButton.hidden = true;
    retry();
  };
}
