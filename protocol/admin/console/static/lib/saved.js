// What a tab keeps for its user through a reload or a new login: charts and drafts.
import { session } from "./session.js";

const PREFIX = "cairn.saved ";

/** @param {string} key */
const storageKey = (key) => PREFIX + JSON.stringify([session.name, key]);

/** @param {(until: number) => boolean} ends */
function forget(ends) {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(PREFIX) && ends(JSON.parse(sessionStorage[key]).until)) sessionStorage.removeItem(key);
  }
}

export const forgetAll = () => forget(() => true);

/**
 * @template T
 * @param {string} key
 * @returns {T | undefined}
 */
export function load(key) {
  forget((until) => until < Date.now());
  return JSON.parse(sessionStorage.getItem(storageKey(key)) ?? "{}").value;
}

/**
 * @param {string} key
 * @param {unknown} value
 * @param {number} lifeMs
 */
export function keep(key, value, lifeMs) {
  try {
    sessionStorage.setItem(storageKey(key), JSON.stringify({ until: Date.now() + lifeMs, value }));
  } catch {
    sessionStorage.removeItem(storageKey(key)); // the storage is full, and an older value would mislead
  }
}
