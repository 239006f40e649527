// The consumers of a queue, or of a connection.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, card, code, connectionLink, empty, figure, muted, queueLink } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import {Consumer, Queue} from "../lib/types.js" */

/** @param {Consumer} c */
const tagCell = (c) =>
  h("span", { class: "chips" }, c.consumer_tag,
    !c.active && badge("Standing by"), c.exclusive && badge("Exclusive"), !c.ack_required && badge("Auto-ack"));

/** @param {Consumer} consumer */
const connectionCell = ({ channel_details: { connection_name: name, client_name: given } }) =>
  name ? [connectionLink(name), given && h("small", {}, given)] : muted("A bridge");

/**
 * @param {Consumer[]} consumers
 * @param {"queue" | "connection"} other the end that the page is not about
 */
export const consumerTable = (consumers, other) =>
  table(consumers, (c) => [c.channel_details.name, c.consumer_tag], [
    { title: "Consumer", cell: tagCell },
    other === "queue" && { title: "Queue", cell: (c) => queueLink(c.queue.vhost, c.queue.name) },
    other === "connection" && { title: "Connection", cell: connectionCell },
    other === "connection" && { title: "User", cell: (c) => c.channel_details.user },
    consumers.some((c) => c.selector) && { title: "Selector", cell: (c) => c.selector && code(c.selector) },
    { title: "Prefetch", numeric: true, cell: (c) => (c.prefetch_count ? figure(c.prefetch_count) : muted("No limit")) },
    { title: "Unacked", numeric: true, cell: (c) => figure(c.messages_unacknowledged) },
  ]);

/** @param {Queue} q */
export function consumersCard({ consumers, consumer_details: own = [] }) {
  if (!consumers && !own.length) return card("", empty("connections", "No consumers", "Messages wait here until a client subscribes."));
  return card("", [
    own.length > 0 && consumerTable(own, "connection"),
    consumers > own.length && h("footer", {}, `${format.count(consumers - own.length, "consumer")} of other users`),
  ]);
}
