// The overview's list of what is wrong, the worst first.
import * as api from "../lib/api.js";
import { PATIENCE_MS, diagnose } from "../lib/diagnose.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { may } from "../lib/session.js";
import { icon } from "../ui/icons.js";
import { refresh } from "../ui/live.js";
import { button, card, code, inVhost, linkButton, notice } from "../ui/parts.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {Bridge, Messages, Prepared, Queue} from "../lib/types.js" */

/**
 * @typedef {object} Finding
 * @property {"bad" | "warn"} tone
 * @property {Content} headline
 * @property {string} detail
 * @property {string} action
 * @property {string} address
 * @property {Queue} [errorQueue] where to look for a better detail
 */

const STEP = 5;
let shown = STEP;

/**
 * @param {Queue} q
 * @returns {Finding[]}
 */
function ofQueue(q) {
  const diagnosis = diagnose(q);
  if (!diagnosis) return [];
  const failures = q.is_error_queue && !q.messages_stuck;
  return [{
    ...diagnosis,
    headline: [h("b", {}, q.name), inVhost(q.vhost), ` ${diagnosis.headline}`],
    action: failures ? "Read and replay" : "Open queue",
    address: href(["queues", q.vhost, q.name]),
    errorQueue: failures ? q : undefined,
  }];
}

/**
 * @param {Bridge} bridge
 * @returns {Finding[]}
 */
function ofBridge({ name, state, error }) {
  if (state !== "failed" && state !== "reconnecting") return [];
  return [{
    tone: state === "failed" ? "bad" : "warn",
    headline: ["The bridge ", h("b", {}, name), state === "failed" ? " has failed" : " is reconnecting"],
    detail: error ?? "",
    action: "Open bridges",
    address: href(["bridges"]),
  }];
}

/**
 * @param {Prepared[]} prepared the oldest first
 * @returns {Finding[]}
 */
function ofTransactions(prepared) {
  const old = prepared.filter((tx) => tx.age >= PATIENCE_MS);
  if (!old.length) return [];
  return [{
    tone: "warn",
    headline: [h("b", {}, format.count(old.length, "prepared transaction")), " in doubt"],
    detail: `The oldest has waited ${format.age(old[0].age)} for its coordinator.`,
    action: "Open transactions",
    address: href(["transactions"]),
  }];
}

/**
 * Judges a list. One that cannot be had is a finding too, and leaves the others standing.
 * @template Item
 * @param {string} section
 * @param {string} route
 * @param {(items: Item[]) => Finding[]} judge
 * @returns {Promise<Finding[]>}
 */
const check = (section, route, judge) => api.get([route]).then(judge, (error) => [
  { tone: "warn", headline: `The ${section} could not be checked`, detail: format.reason(error), action: `Open ${section}`, address: href([section]) },
]);

/**
 * Where and why the first message of an error queue failed, if the user may read it.
 * @param {Queue} q
 */
async function firstFailure(q) {
  /** @type {Messages | undefined} */
  const page = await api.get(["queues", q.vhost, q.name, "messages"], { limit: 1, truncate: 1 }).catch(() => undefined);
  const first = page?.messages[0];
  return first?.failed_in && first.error && `The first failed in ${first.failed_in}: ${first.error}`;
}

/** @param {Finding} finding */
async function item({ tone, headline, detail, action, address, errorQueue }) {
  const better = errorQueue && (await firstFailure(errorQueue));
  return h("li", { class: tone, "data-key": address },
    icon(tone === "bad" ? "problem" : "waiting"),
    h("div", {}, headline, h("p", {}, better || detail)),
    linkButton(action, address));
}

function showMore() {
  shown += 4 * STEP;
  refresh();
}

/**
 * @param {Queue[]} queues those that hold messages
 * @param {number} queueCount
 */
export async function attention(queues, queueCount) {
  const others = await Promise.all([
    may("administrator") ? check("bridges", "bridges", (/** @type {Bridge[]} */ bridges) => bridges.flatMap(ofBridge)) : [],
    check("transactions", "xa", ofTransactions),
  ]);
  const all = [...queues.flatMap(ofQueue), ...others.flat()];
  all.sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
  if (all.length) {
    return card("Needs attention", [
      h("ul", { class: "findings" }, await Promise.all(all.slice(0, shown).map(item))),
      all.length > shown && h("footer", {}, `${format.number(all.length - shown)} more`, button("Show more", showMore, "quiet")),
    ]);
  }
  if (queueCount) return notice("good", h("b", {}, "Nothing needs attention. "), "No error queue holds a message, and no queue is failing or behind.");
  return notice("good", h("b", {}, "The broker is ready, and has no queues yet. "),
    "Connect a client, ", h("a", { href: href(["queues"]) }, "add a queue"), ", or run ", code("cairn send orders hello"), ".");
}
