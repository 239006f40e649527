// Says what, if anything, is wrong with a queue.
import * as format from "./format.js";

/** @import {Queue} from "./types.js" */

/** How long a message may wait, or a transaction stay prepared, before the console points it out. */
export const PATIENCE_MS = 60_000;

/** The fields of a queue that diagnose reads. */
export const DIAGNOSED_FIELDS =
  "messages_ready,messages_unacknowledged,messages_stuck,messages_retrying,failures_since_ack,consumers," +
  "oldest_message_age,type,is_error_queue,arguments,effective_policy_definition,message_stats";

/**
 * @typedef {object} Diagnosis
 * @property {"bad" | "warn"} tone
 * @property {string} label a word or two
 * @property {string} headline what follows the queue's name
 * @property {string} detail
 */

/**
 * Whether messages are meant to wait here until they expire into another queue.
 * @param {Queue} q
 */
const isRetryQueue = (q) =>
  ["message-ttl", "dead-letter-exchange"].every((key) => `x-${key}` in q.arguments || key in q.effective_policy_definition);

/**
 * Whether its messages fail and come back, with no ack between. A few failures may be chance, unless the queue has no more messages.
 * @param {Queue} q
 */
const isFailing = (q) =>
  q.messages > 0 && q.failures_since_ack >= Math.min(3, q.messages) && (q.messages_retrying > 0 || q.message_stats.redeliver_details.rate > 0);

/**
 * @param {Queue} q
 * @returns {Diagnosis | undefined}
 */
export function diagnose(q) {
  if (q.type === "stream") return undefined; // its messages are meant to stay
  const oldest = format.age(q.oldest_message_age);
  if (q.messages_stuck) {
    const headline = `cannot hand over ${format.count(q.messages_stuck, "failed message")}`;
    return { tone: "bad", label: "Stuck", headline, detail: "Its error queue is full. They move when there is room." };
  }
  if (q.messages_ready && q.is_error_queue) {
    const headline = `holds ${format.count(q.messages_ready, "failed message")}`;
    return { tone: "bad", label: "Failed messages", headline, detail: "Mend the cause, then replay them." };
  }
  if (isFailing(q)) {
    const detail = `${format.count(q.failures_since_ack, "attempt")} in a row failed, with no ack between.`;
    return { tone: "bad", label: "Failing", headline: "fails every delivery", detail };
  }
  const detail = `${format.count(q.messages_ready, "message")} waiting, the oldest for ${oldest}.`;
  if (q.messages_ready && !q.consumers) {
    return isRetryQueue(q) ? undefined : { tone: "warn", label: "No consumers", headline: "has no consumers", detail };
  }
  if (q.oldest_message_age < PATIENCE_MS) return undefined;
  if (q.messages_ready) return { tone: "warn", label: "Behind", headline: "is behind", detail };
  const held = `${format.count(q.messages_unacknowledged, "message")} unacked, the oldest ${oldest} old.`;
  return { tone: "warn", label: "Slow to ack", headline: "is waiting for acks", detail: held };
}

/**
 * The age of the oldest message that is ready or unacked.
 * @param {Queue} q
 */
export const oldestAge = (q) => (q.messages_ready || q.messages_unacknowledged ? format.age(q.oldest_message_age) : undefined);
