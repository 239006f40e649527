// The list of connections, and one connection.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { may, session } from "../lib/session.js";
import { confirmChange } from "../ui/confirm.js";
import { listing } from "../ui/listing.js";
import { live } from "../ui/live.js";
import { badge, button, card, connectionLink, empty, facts, figure, heading, later, muted, parentLink } from "../ui/parts.js";
import { vhostColumn } from "../ui/table.js";
import { consumerTable } from "./consumers.js";

/** @import {Connection, Consumer} from "../lib/types.js" */

/** @param {Connection} c */
const protocol = (c) => `${c.protocol}${c.ssl ? " over TLS" : ""}`;

/** @param {Connection} c */
const givenName = (c) => c.user_provided_name || c.client_id;

/** @param {Connection} c */
const state = (c) => badge(c.state, c.state === "running" ? "good" : "warn");

/** @param {{rate: number}} details */
const byteRate = ({ rate }) => (rate >= 1 ? `${format.bytes(rate)}/s` : muted("0 B/s"));

/** @returns {(import("../ui/table.js").Column<Connection> | false)[]} */
const columns = () => [
  { title: "Connection", sort: "name", cell: (c) => [connectionLink(c.name), givenName(c) && h("small", {}, givenName(c))] },
  { title: "User", sort: "user", cell: (c) => c.user },
  vhostColumn(),
  { title: "Protocol", sort: "protocol", cell: (c) => h("span", { class: "whole" }, protocol(c)) },
  { title: "State", sort: "state", cell: state },
  { title: "Unacked", sort: "messages_unacknowledged", numeric: true, cell: (c) => figure(c.messages_unacknowledged) },
  { title: "In", sort: "recv_oct_details.rate", numeric: true, cell: (c) => byteRate(c.recv_oct_details) },
  { title: "Out", sort: "send_oct_details.rate", numeric: true, cell: (c) => byteRate(c.send_oct_details) },
  { title: "Since", sort: "connected_at", numeric: true, cell: (c) => format.time(c.connected_at) },
];

export const connectionsPage = () => [
  heading("Connections"),
  listing({
    noun: "connection",
    path: (vhost) => (vhost ? ["vhosts", vhost, "connections"] : ["connections"]),
    columns: columns(),
    none: () => empty("connections", "No client is connected", "Clients show here once they have logged in. The overview lists the ports."),
  }),
];

/** @param {string} name */
const close = (name) => confirmChange({
  title: "Close this connection?",
  verb: "Close connection",
  danger: true,
  body: h("p", {}, h("b", {}, name)),
  request: () => ({ method: "DELETE", path: ["connections", name] }),
  done() {
    location.hash = href(["connections"]);
    return "Closed the connection.";
  },
});

/** @param {string} name */
async function closeButton(name) {
  const allowed = may("administrator") || (await api.get(["connections", name]).then((/** @type {Connection} */ c) => c.user === session.name, () => false));
  return allowed && button("Close connection", () => close(name));
}

/** @param {string} name */
async function load(name) {
  /** @type {Connection} */
  const c = await api.get(["connections", name]);
  /** @type {Consumer[]} */
  const all = await api.get(["consumers", c.vhost]);
  const consumers = all.filter((k) => k.channel_details.connection_name === name);
  const told = Object.entries(c.client_properties).filter(([key]) => key !== "capabilities");
  return [
    h("div", { class: "columns" },
      card("Connection", facts([
        ["State", [state(c), c.state === "blocked" && muted(" An alarm holds back what it publishes.")]],
        ["User", c.user],
        ["Virtual host", c.vhost],
        ["Protocol", protocol(c)],
        [c.container_id ? "Container id" : "Client id", c.client_id],
        ["Channels", c.channels],
        ["Unacked", format.number(c.messages_unacknowledged)],
        ["Heartbeat", c.timeout ? format.duration(c.timeout * 1000) : "None"],
        ["Traffic", `${format.bytes(c.recv_oct)} received, ${format.bytes(c.send_oct)} sent`],
        ["Since", format.dateTime(c.connected_at)],
      ])),
      told.length > 0 && card("What the client says of itself", facts(told.map(([key, value]) => [key, format.value(value)])))),
    card("Consumers", consumers.length ? consumerTable(consumers, "queue") : empty("queues", "No consumers", "This connection subscribes to nothing.")),
  ];
}

/** @param {string} name */
export const connectionPage = (name) => [
  heading(name, { parent: parentLink("connections", "Connections"), actions: later("actions", closeButton(name)) }),
  live(() => load(name)),
];
