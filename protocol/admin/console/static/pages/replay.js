// Replays, delivers or deletes the messages that a selector matches, after showing what that would do.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { confirmChange } from "../ui/confirm.js";
import { toast } from "../ui/dialog.js";
import { field, input } from "../ui/form.js";
import { code } from "../ui/parts.js";

/** @import {Message, Named} from "../lib/types.js" */

/**
 * @typedef {object} Choice
 * @property {Named} queue
 * @property {string} selector
 * @property {boolean} [single] the selector stands for one message
 * @property {Message[]} samples those of the matches that are in view
 * @property {() => void} changed
 */

/** @param {Choice} choice */
const scope = ({ queue, selector, single }) =>
  h("p", {}, single ? "This message" : selector ? ["What matches ", code(selector)] : "Everything", " in ", h("b", {}, queue.name), ":");

/** @type {(choice: Choice, route: string) => string[]} */
const path = ({ queue }, route) => ["queues", queue.vhost, queue.name, route];

/** @param {Choice} choice */
export function confirmReplay(choice) {
  const failed = choice.samples.some((m) => m.failed_in);
  const [verb, did] = failed ? ["Replay", "Replayed"] : ["Move", "Moved"];
  confirmChange({
    title: `${verb} messages?`,
    verb,
    counts: "move",
    body: [field(failed ? "To another queue than it failed in" : "To the queue", input("to", { required: !failed })), scope(choice)],
    request: ({ to }) => ({ method: "POST", path: path(choice, "replay"), body: { selector: choice.selector, to } }),
    /** @param {{moved: number, left?: number, reason?: string}} answer */
    done({ moved, left, reason }) {
      setTimeout(choice.changed); // once the dialog has closed
      const outcome = `${did} ${format.count(moved, "message")}.`;
      return left ? toast("warn", `${outcome} ${format.number(left)} stayed: ${reason}`) : outcome;
    },
  });
}

/** @param {Choice} choice */
export const confirmDeliverNow = (choice) => confirmChange({
  title: "Deliver delayed messages now?",
  verb: "Deliver",
  counts: "move",
  body: scope(choice),
  request: () => ({ method: "POST", path: path(choice, "deliver-now"), body: { selector: choice.selector } }),
  /** @param {{due: number}} answer */
  done({ due }) {
    setTimeout(choice.changed);
    return `Made ${format.count(due, "message")} due.`;
  },
});

/** @param {Choice} choice */
export const confirmDelete = (choice) => confirmChange({
  title: "Delete messages for good?",
  verb: "Delete",
  counts: "lose",
  danger: true,
  body: scope(choice),
  request: () => ({ method: "DELETE", path: path(choice, "messages"), query: { selector: choice.selector } }),
  /** @param {{deleted: number}} answer */
  done({ deleted }) {
    setTimeout(choice.changed);
    return `Deleted ${format.count(deleted, "message")}.`;
  },
});
