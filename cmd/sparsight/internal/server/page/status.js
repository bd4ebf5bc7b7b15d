/** @param {unknown} error */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));

/** A live region that shows progress, a result or an error. */
export class StatusLine {
  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
  }

  /**
   * @param {string} text empty to hide the line
   * @param {"" | "busy" | "error"} kind
   */
  show(text, kind = "") {
    this.element.textContent = text;
    this.element.className = `status ${kind}`;
  }

  clear() {
    this.show("");
  }

  /** @param {unknown} error */
  showError(error) {
    this.show(getErrorMessage(error), "error");
  }

  /**
   * Runs a task, unless the line's form or dialog is already running one.
   * @param {string} text
   * @param {() => Promise<void>} task
   */
  async runExclusive(text, task) {
    const owner = this.element.parentElement;
    if (!owner || owner.ariaBusy) return;
    owner.ariaBusy = "true";
    this.show(text, "busy");
    try {
      await task();
      if (this.element.classList.contains("busy")) this.clear();
    } catch (error) {
      this.showError(error);
    } finally {
      owner.ariaBusy = null;
    }
  }
}
