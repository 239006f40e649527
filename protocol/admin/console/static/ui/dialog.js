// Asks before a change, makes it, and tells how it went.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { form } from "./form.js";
import { refresh } from "./live.js";
import { button, notice } from "./parts.js";

/** @import {Content} from "../lib/dom.js" */

const TOAST_MS = 8000;

/** Where toasts appear. It must be in the page before them for a screen reader to notice. */
export const toasts = h("div", { class: "toasts", role: "status" });

/**
 * @param {import("./parts.js").Tone} tone
 * @param {Content} content
 */
export function toast(tone, content) {
  const element = notice(tone, content);
  if (tone === "good") setTimeout(() => element.remove(), TOAST_MS);
  else element.append(button("Dismiss", () => element.remove(), "quiet"));
  toasts.replaceChildren(element);
}

/**
 * Makes a change that needs no confirmation.
 * @param {() => Promise<Content | void>} change gives what to tell the user
 */
export async function attempt(change) {
  try {
    const outcome = await change();
    if (outcome) toast("good", outcome);
  } catch (error) {
    toast("bad", format.reason(error));
  }
  refresh();
}

/**
 * Opens a dialog, which stays open with the reason if the change fails.
 * @param {object} question
 * @param {string} question.title
 * @param {Content} question.body text and fields
 * @param {string} question.verb the label of the button that goes ahead
 * @param {boolean} [question.danger] the change cannot be undone, so the focus starts on Cancel
 * @param {(values: import("./form.js").Values) => Promise<Content | void>} question.change gives what to tell the user
 */
export function ask({ title, body, verb, danger, change }) {
  const goAhead = h("button", { class: `button primary ${danger ? "danger" : ""}` }, verb);
  const cancel = h("button", { type: "button", class: "button", autofocus: danger, onclick: () => dialog.close() }, "Cancel");
  const element = form(body, [cancel, goAhead], async (values) => {
    try {
      const outcome = await change(values);
      dialog.close();
      if (outcome) toast("good", outcome);
    } catch (error) {
      if (dialog.open) throw error;
      toast("bad", format.reason(error));
    } finally {
      refresh();
    }
  });
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() }, h("h2", { id: "dialog-title" }, title), element);
  closeDialog();
  document.body.append(dialog);
  dialog.showModal();
  return { form: element, goAhead };
}

export function closeDialog() {
  document.querySelector("dialog")?.close();
}

/**
 * Takes the open dialog out of the page, with what is typed in it.
 * @returns {() => void} what puts it back
 */
export function setDialogAside() {
  const dialog = document.querySelector("dialog");
  dialog?.remove();
  return () => {
    if (!dialog) return;
    dialog.removeAttribute("open");
    document.body.append(dialog);
    dialog.showModal();
  };
}
