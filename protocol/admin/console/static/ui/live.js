// Parts of a page that keep themselves up to date.
import { ApiError } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card, empty, notice } from "./parts.js";

/** @import {Content} from "../lib/dom.js" */

export const INTERVAL_MS = 2000;
const MAX_INTERVAL_MS = 15_000;
const LATE_MS = 2000; // after this wait for an answer, the figures count as old

/** @type {Set<() => void>} */
const parts = new Set();

/** Reloads every live part now. */
export function refresh() {
  for (const reload of parts) reload();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());

/**
 * What stands in for something that could not be loaded.
 * @param {unknown} error
 */
export function failure(error) {
  const status = error instanceof ApiError ? error.status : 0;
  const title = { 403: "Not allowed", 404: "Not found" }[status] ?? "This could not be loaded";
  return h("div", { class: status === 404 && "missing" }, card("", empty("problem", title, format.reason(error))));
}

/**
 * Shows what load gives, and calls it again while the element is in the page and the
 * tab is in view. If the broker stops answering, the last figures stay, marked as old.
 * @param {() => Promise<Content>} load
 */
export function live(load) {
  const warning = h("div", { class: "slot" });
  const content = h("div", { class: "stack" }, h("p", { class: "loading" }, "Loading…"));
  const element = h("div", { class: "stack" }, warning, content);
  let timer = 0;
  let turn = 0;
  let loadedAt = 0;
  let tookBefore = 0;

  /** @param {string | false} why the figures are old, if they are */
  function markOld(why) {
    patch(warning, why && notice("warn", `${why} This is how things stood at ${format.time(loadedAt)}.`));
    content.classList.toggle("stale", Boolean(why));
  }

  async function run() {
    const mine = ++turn;
    const started = performance.now();
    const late = setTimeout(() => mine === turn && loadedAt && !warning.firstChild && markOld("The broker is slow to answer."), LATE_MS);
    const [result] = await Promise.allSettled([load()]);
    clearTimeout(late);
    if (mine !== turn) return; // a later load has overtaken this one
    const stale = result.status === "rejected" && loadedAt > 0 && result.reason instanceof ApiError && result.reason.passing;
    markOld(stale && result.reason.message);
    if (!stale) {
      loadedAt = result.status === "fulfilled" ? Date.now() : 0;
      patch(content, result.status === "fulfilled" ? result.value : failure(result.reason));
    }
    // A broker that is slow to answer time after time is asked less often.
    const took = performance.now() - started;
    timer = setTimeout(reload, Math.min(INTERVAL_MS + 4 * Math.min(took, tookBefore), MAX_INTERVAL_MS));
    tookBefore = took;
  }

  function reload() {
    clearTimeout(timer);
    if (!element.isConnected) parts.delete(reload);
    else if (!document.hidden) run();
  }

  parts.add(reload);
  run();
  return element;
}
