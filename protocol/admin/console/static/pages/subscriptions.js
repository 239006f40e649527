// Durable subscriptions, which collect a topic's messages while their clients are away.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { rightsIn } from "../lib/session.js";
import { confirmChange } from "../ui/confirm.js";
import { listing } from "../ui/listing.js";
import { badge, button, code, empty, figure, heading, muted } from "../ui/parts.js";
import { vhostColumn } from "../ui/table.js";

/** @import {Subscription} from "../lib/types.js" */

/** @param {Subscription} s */
const remove = (s) => confirmChange({
  title: "Delete this subscription?",
  verb: "Delete subscription",
  danger: true,
  body: h("p", {}, h("b", {}, s.name), " will collect nothing until its client subscribes again."),
  request: () => ({ method: "DELETE", path: ["queues", s.vhost, s.queue] }),
  done: () => `Deleted the subscription ${s.name}.`,
});

/** @param {Subscription} s */
const topicsCell = (s) => [
  h("span", { class: "chips" }, s.topics.map((topic) => code(topic)), s.exchange !== "amq.topic" && muted(s.exchange ? `on ${s.exchange}` : "None")),
  s.selector && h("small", {}, "where ", s.selector),
];

/** @returns {(import("../ui/table.js").Column<Subscription> | false)[]} */
const columns = () => [
  { title: "Name", sort: "name", cell: (s) => [h("a", { href: href(["queues", s.vhost, s.queue]) }, s.name), s.client_id && h("small", {}, `of ${s.client_id}`)] },
  vhostColumn(),
  { title: "Topics", cell: topicsCell },
  { title: "Client", sort: "consumers", cell: (s) => (s.consumers ? badge("Connected", "good") : badge("Away")) },
  { title: "Messages", sort: "messages", numeric: true, cell: (s) => figure(s.messages) },
  { title: "Oldest", sort: "oldest_message_age", numeric: true, cell: (s) => (s.oldest_message_age ? format.age(s.oldest_message_age) : muted("–")) },
  { title: "", cell: (s) => rightsIn(s.vhost)?.configure_all && button("Delete", () => remove(s), "quiet") },
];

export const subscriptionsPage = () => [
  heading("Durable subscriptions", { about: "Each collects a topic's messages while its client is away." }),
  listing({
    noun: "subscription",
    path: (vhost) => (vhost ? ["subscriptions", vhost] : ["subscriptions"]),
    key: (s) => [s.vhost, s.queue],
    columns: columns(),
    none: () => empty("subscriptions", "No durable subscriptions", "One appears when a JMS or STOMP client subscribes to a topic under a name."),
  }),
];
