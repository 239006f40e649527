// Sends one message.
import * as api from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { current } from "../lib/route.js";
import * as saved from "../lib/saved.js";
import { vhostsWith } from "../lib/session.js";
import { checkbox, field, form, input, jsonObject, row, textarea, valuesOf, vhostField } from "../ui/form.js";
import { button, card, empty, heading, notice, queueLink } from "../ui/parts.js";
import { exchangePath } from "./exchanges.js";

/** @import {Values} from "../ui/form.js" */
/** @typedef {{routed: boolean, left_out?: {queues: number, duplicate: number, full: number}}} Published */

const DRAFT_MS = 12 * 3_600_000;

/** @param {Values} v */
const properties = (v) => ({
  headers: jsonObject("Headers", v.headers),
  delivery_mode: "persistent" in v ? 2 : 1,
  content_type: v.content_type || undefined,
  correlation_id: v.correlation_id || undefined,
  reply_to: v.reply_to || undefined,
  type: v.type || undefined,
  priority: v.priority ? Number(v.priority) : undefined,
  expiration: v.expiration || undefined,
});

/** @param {Values} v what the fields start with */
const fields = (v) => [
  vhostField(v.vhost, vhostsWith("write")),
  row(
    field("Queue or routing key", input("key", { value: v.key })),
    field("Exchange", input("exchange", { value: v.exchange, placeholder: "None: to the queue" }))),
  field("Body", textarea("body", v.body ?? "", { rows: 6 })),
  field("Headers", textarea("headers", v.headers ?? "", { rows: 2, placeholder: '{"region": "eu", "x-delay": 5000}' }), "JSON. Selectors match on these."),
  row(
    field("Content type", input("content_type", { value: v.content_type })),
    field("Type", input("type", { value: v.type })),
    field("Priority", input("priority", { type: "number", min: 0, max: 255, value: v.priority }))),
  row(
    field("Correlation id", input("correlation_id", { value: v.correlation_id })),
    field("Reply to", input("reply_to", { value: v.reply_to })),
    field("Expires after, in ms", input("expiration", { type: "number", min: 0, value: v.expiration }))),
  checkbox("persistent", "Persistent: survives a restart, in a durable queue", "persistent" in v),
];

/** @param {NonNullable<Published["left_out"]>} out */
const takers = (out) => out.queues - out.duplicate - out.full;

/**
 * @param {Values} v
 * @param {Published} answer
 */
function report(v, { routed, left_out: out }) {
  if (!routed) return notice("warn", `The message reached no queue: ${v.exchange ? "no binding of the exchange matches it" : `there is no queue named "${v.key}"`}.`);
  if (!out) return notice("good", "Published to ", v.exchange || queueLink(v.vhost, v.key), ` at ${format.time(Date.now())}.`);
  const taken = takers(out);
  return notice("warn", taken ? `Published to ${format.count(taken, "queue")} of ${out.queues}.` : "The message was not stored.",
    out.duplicate > 0 && ` It is a duplicate in ${format.count(out.duplicate, "queue")}, by its x-dedup-id.`,
    out.full > 0 && ` There was no room for it in ${format.count(out.full, "queue")}.`);
}

export function publishPage() {
  const title = heading("Publish", { about: "Send one message, as a client would." });
  if (!vhostsWith("write").length) return [title, card("", empty("publish", "Not allowed", "You have no permission to write in any virtual host."))];
  const draftKey = `draft ${location.hash}`;
  const outcome = h("div", { role: "status", class: "slot stack" });
  let published = ""; // what was last sent, which a second click must not send again

  /** @param {Values} v */
  async function publish(v) {
    if (JSON.stringify(v) === published) return;
    show(outcome);
    const message = { routing_key: v.key, properties: properties(v), payload: v.body, payload_encoding: "string" };
    /** @type {Published} */
    const answer = await api.post([...exchangePath(v.vhost, v.exchange), "publish"], message);
    const stored = answer.routed && (!answer.left_out || takers(answer.left_out) > 0);
    published = stored ? JSON.stringify(v) : "";
    if (stored) saved.keep(draftKey, undefined, 0);
    show(outcome, report(v, answer), stored && h("div", {}, button("Send it once more", again)));
    outcome.scrollIntoView({ block: "nearest" });
  }

  /** @param {MouseEvent} [event] */
  function again(event) {
    if (event && event.detail > 1) return;
    published = "";
    element.requestSubmit();
  }

  const element = form(fields(saved.load(draftKey) ?? { ...current().query, persistent: "on" }), h("button", { class: "button primary" }, "Publish"), publish);
  element.oninput = () => saved.keep(draftKey, valuesOf(element), DRAFT_MS);
  return [title, h("div", { class: "measure stack" }, card("", element), outcome)];
}
