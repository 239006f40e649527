// The list of queues.
import { diagnose, oldestAge } from "../lib/diagnose.js";
import { h } from "../lib/dom.js";
import { listing } from "../ui/listing.js";
import { badge, empty, figure, heading, muted, queueLink, rate } from "../ui/parts.js";
import { vhostColumn } from "../ui/table.js";
import { addButton } from "./queue-form.js";

/** @import {Queue} from "../lib/types.js" */

/** @param {Queue} q */
function nameCell(q) {
  const diagnosis = diagnose(q);
  return h("span", { class: "chips" }, queueLink(q.vhost, q.name),
    diagnosis ? badge(diagnosis.label, diagnosis.tone) : q.is_error_queue && badge("Error queue"), q.type === "stream" && badge("Stream"));
}

/** @returns {(import("../ui/table.js").Column<Queue> | false)[]} */
export const queueColumns = () => [
  { title: "Name", sort: "name", cell: nameCell },
  vhostColumn(),
  { title: "Ready", sort: "messages_ready", numeric: true, cell: (q) => figure(q.messages_ready) },
  { title: "Unacked", sort: "messages_unacknowledged", numeric: true, cell: (q) => figure(q.messages_unacknowledged) },
  { title: "Delayed", sort: "messages_delayed", numeric: true, cell: (q) => figure(q.messages_delayed) },
  { title: "Total", sort: "messages", numeric: true, cell: (q) => figure(q.messages) },
  { title: "In", sort: "message_stats.publish_details.rate", numeric: true, cell: (q) => rate(q.message_stats.publish_details) },
  { title: "Out", sort: "message_stats.deliver_get_details.rate", numeric: true, cell: (q) => rate(q.message_stats.deliver_get_details) },
  { title: "Oldest", sort: "oldest_message_age", numeric: true, cell: (q) => oldestAge(q) ?? muted("–") },
  { title: "Consumers", sort: "consumers", numeric: true, cell: (q) => figure(q.consumers) },
];

export const queuesPage = () => [
  heading("Queues", { actions: addButton("queue") }),
  listing({
    noun: "queue",
    path: (vhost) => (vhost ? ["queues", vhost] : ["queues"]),
    columns: queueColumns(),
    none: () => empty("queues", "No queues yet", "A queue appears when an AMQP client declares it, when a STOMP client first uses it, or when you add one here."),
  }),
];
