// Who is logged in. The broker enforces every right; the console only leaves out
// what it would refuse.
import * as api from "./api.js";

/** @import {Rights} from "./types.js" */
/** @typedef {"configure" | "write" | "read"} Right */

export const session = {
  name: "",
  /** @type {string[]} */
  tags: [],
  /** @type {string[]} */
  vhosts: [],
  /** @type {Rights[]} for the vhosts that the user may act in */
  rights: [],
};

export async function loadSession() {
  /** @type {[{name: string, tags: string[]}, {name: string}[], Rights[]]} */
  const [user, vhosts, rights] = await Promise.all([api.get(["whoami"]), api.get(["vhosts"], { columns: "name" }), api.get(["rights"])]);
  Object.assign(session, user, { vhosts: vhosts.map((v) => v.name), rights: rights.sort((a, b) => a.vhost.localeCompare(b.vhost)) });
}

/** @param {string} tag */
export const may = (tag) => session.tags.includes(tag) || session.tags.includes("administrator");

/**
 * The vhosts in which the user has a right on some name.
 * @param {Right} right
 */
export const vhostsWith = (right) => session.rights.filter((r) => r[right]).map((r) => r.vhost);

/** @param {string} vhost */
export const rightsIn = (vhost) => session.rights.find((r) => r.vhost === vhost);

/**
 * What the user may do with a queue or an exchange. If the broker cannot be asked, it allows all.
 * @param {string} vhost
 * @param {string} name
 * @returns {Promise<Partial<Rights>>}
 */
export const rightsOn = (vhost, name) => api.get(["rights", vhost], { name }).then(
  (/** @type {Rights[]} */ list) => list[0] ?? {},
  (error) => (error.passing ? { configure: true, write: true, read: true } : {}));

/** Whether a name needs its vhost beside it. */
export const manyVhosts = () => session.vhosts.length > 1;
