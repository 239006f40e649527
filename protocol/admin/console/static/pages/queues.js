// The list of queues.
import * as api from "../lib/api.js";
import { diagnose, oldestAge } from "../lib/diagnose.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { ask } from "../ui/dialog.js";
import { checkbox, field, input, jsonObject, textarea, vhostField } from "../ui/form.js";
import { listing } from "../ui/listing.js";
import { badge, button, empty, figure, heading, muted, queueLink } from "../ui/parts.js";
import { vhostColumn } from "../ui/table.js";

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
  { title: "Oldest", sort: "oldest_message_age", numeric: true, cell: (q) => oldestAge(q) ?? muted("–") },
  { title: "Consumers", sort: "consumers", numeric: true, cell: (q) => figure(q.consumers) },
];

const addQueue = () => ask({
  title: "Add a queue",
  verb: "Add queue",
  body: [
    field("Name", input("name", { required: true })),
    vhostField(),
    field("Arguments", textarea("arguments", "", { placeholder: '{"x-max-deliveries": 5, "x-error-queue": "orders.failed"}' }),
      "JSON. Arguments are fixed once the queue exists; a policy can be changed later."),
    checkbox("durable", "Durable: survives a restart", true),
  ],
  async change(v) {
    await api.create(["queues", v.vhost, v.name], { durable: "durable" in v, arguments: jsonObject("Arguments", v.arguments) });
    location.hash = href(["queues", v.vhost, v.name]);
  },
});

export const queuesPage = () => [
  heading("Queues", { actions: button("Add queue", addQueue) }),
  listing({
    noun: "queue",
    path: (vhost) => (vhost ? ["queues", vhost] : ["queues"]),
    columns: queueColumns(),
    none: () => empty("queues", "No queues yet", "A queue appears when an AMQP client declares it, when a STOMP client first uses it, or when you add one here."),
  }),
];
