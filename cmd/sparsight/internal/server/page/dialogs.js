import { getElement } from "./dom.js";

for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog")?.close(button.getAttribute("data-close") ?? ""));
}

/**
 * Shows a modal dialog, and resolves when it closes: to true if it was accepted.
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<boolean>}
 */
export function showDialog(dialog) {
  const opener = document.activeElement;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    restoreFocus(opener);
    resolve(dialog.returnValue === "yes");
  }, { once: true }));
}

/**
 * The browser focuses the opener itself, unless that was hidden or replaced meanwhile.
 * @param {Element | null} opener
 */
function restoreFocus(opener) {
  if (document.activeElement !== document.body && document.activeElement?.checkVisibility()) return;
  const candidates = [document.getElementById(opener?.id ?? ""), document.querySelector("dialog[open] h2"), getElement("add", HTMLElement)];
  const target = candidates.find((element) => element?.checkVisibility());
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/**
 * @param {string} question
 * @param {string} consequence
 * @param {string} verb the text of the button that accepts
 */
export function confirmAction(question, consequence, verb) {
  getElement("confirm-title", HTMLElement).textContent = question;
  getElement("confirm-text", HTMLElement).textContent = consequence;
  getElement("confirm-yes", HTMLElement).textContent = verb;
  return showDialog(getElement("confirm", HTMLDialogElement));
}
