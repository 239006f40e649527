// Replays, delivers or deletes the messages that a selector matches, after showing how many they are.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { ask, attempt, toast } from "../ui/dialog.js";
import { field, input } from "../ui/form.js";
import { code } from "../ui/parts.js";

/** @import {Depth, Message, Named} from "../lib/types.js" */

/**
 * @typedef {object} Choice
 * @property {Named} queue
 * @property {string} selector
 * @property {Message[]} samples those of the matches that are in view
 * @property {() => void} changed
 */

const NONE_READY = "None of these messages is ready: they are with consumers, or waiting.";

/**
 * Counts the matches, and gives them to confirm if there are any that it can act on.
 * @param {Choice} choice
 * @param {(matches: Depth) => number} eligible
 * @param {(messages: string, matches: Depth) => void} confirm gets the count in words
 * @param {string} [none] what to say if it can act on none of them
 */
const withCount = ({ queue, selector, changed }, eligible, confirm, none = NONE_READY) => attempt(async () => {
  const address = location.hash;
  document.body.ariaBusy = "true";
  /** @type {Depth} */
  const matches = await api.getSlowly(["queues", queue.vhost, queue.name, "messages", "count"], { selector })
    .finally(() => (document.body.ariaBusy = null));
  if (location.hash !== address) return; // the user has gone on to something else
  if (eligible(matches)) return confirm(format.count(eligible(matches), "message"), matches);
  toast("warn", matches.messages ? none : "These messages have left the queue.");
  changed();
});

/** @param {Choice} choice */
const scope = ({ queue, selector }) =>
  selector ? ["What matches ", code(selector), " in ", h("b", {}, queue.name)] : ["Everything in ", h("b", {}, queue.name)];

/** @param {number} n */
const staying = (n) => n > 0 && ` ${format.count(n, "message")} will stay, not being ready.`;

/** @param {Choice} choice */
export const confirmReplay = (choice) => withCount(choice, (c) => c.messages_ready, (messages, matches) => {
  const { queue, selector, samples, changed } = choice;
  const origins = [...new Set(samples.flatMap((m) => m.failed_in || []))];
  const [verb, done] = origins.length ? ["Replay", "Replayed"] : ["Move", "Moved"];
  const known = origins.length === 1 && samples.length >= matches.messages;
  ask({
    title: `${verb} ${messages}?`,
    verb: `${verb} ${messages}`,
    body: [
      h("p", {}, scope(choice),
        origins.length ? [" goes back to ", known ? h("b", {}, origins[0]) : "the queue that it failed in"] : " goes to the queue that you name",
        ", with its delivery count reset.", staying(matches.messages - matches.messages_ready)),
      field(origins.length ? "Or to another queue" : "To the queue", input("to", { required: !origins.length })),
    ],
    async change({ to }) {
      /** @type {{moved: number, left?: number, reason?: string}} */
      const { moved, left, reason } = await api.post(["queues", queue.vhost, queue.name, "replay"], { selector, to });
      setTimeout(changed); // once the dialog has closed
      const outcome = `${done} ${format.count(moved, "message")}.`;
      return left ? toast("warn", `${outcome} ${format.number(left)} stayed: ${reason}`) : outcome;
    },
  });
});

/** @param {Choice} choice */
export const confirmDeliverNow = (choice) => withCount(choice, (c) => c.messages_delayed, (messages) => {
  const { queue, selector, changed } = choice;
  ask({
    title: `Deliver ${messages} now?`,
    verb: `Deliver ${messages}`,
    body: h("p", {}, scope(choice), " that is delayed becomes due. A repeating schedule fires once, and goes on from there."),
    async change() {
      /** @type {{due: number}} */
      const { due } = await api.post(["queues", queue.vhost, queue.name, "deliver-now"], { selector });
      setTimeout(changed);
      return `Made ${format.count(due, "message")} due.`;
    },
  });
}, "None of these messages is delayed any more.");

/** @param {Depth} matches */
const deletable = (matches) => matches.messages_ready + matches.messages_delayed;

/** @param {Choice} choice */
export const confirmDelete = (choice) => withCount(choice, deletable, (messages, matches) => {
  const { queue, selector, changed } = choice;
  ask({
    title: `Delete ${messages}?`,
    verb: `Delete ${messages}`,
    danger: true,
    body: h("p", {}, scope(choice), " when you confirm is deleted for good.", staying(matches.messages - deletable(matches))),
    async change() {
      /** @type {{deleted: number}} */
      const { deleted } = await api.remove(["queues", queue.vhost, queue.name, "messages"], { selector });
      setTimeout(changed);
      return `Deleted ${format.count(deleted, "message")}.`;
    },
  });
});
