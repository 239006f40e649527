// The list of exchanges, and one exchange.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { rightsOn, vhostsWith } from "../lib/session.js";
import { confirmChange, declare } from "../ui/confirm.js";
import { ask, attempt } from "../ui/dialog.js";
import { checkbox, field, input, jsonObject, row, select, textarea, vhostField } from "../ui/form.js";
import { listing } from "../ui/listing.js";
import { live } from "../ui/live.js";
import { badge, button, card, empty, exchangeLink, heading, later, linkButton, muted, pairs, parentLink } from "../ui/parts.js";
import { vhostColumn } from "../ui/table.js";
import { addBinding, bindingsCard } from "./bindings.js";

/** @import {Binding, Exchange, Overview} from "../lib/types.js" */

/**
 * @param {string} vhost
 * @param {string} name
 */
export const exchangePath = (vhost, name) => ["exchanges", vhost, name || "amq.default"];

/** @param {Exchange} x */
const features = (x) =>
  h("span", { class: "chips" },
    badge(x.durable ? "Durable" : "Transient"), x.auto_delete && badge("Auto-delete"), x.internal && badge("Internal"), pairs(x.arguments),
    x.alternate_exchange && h("span", {}, muted("What it cannot route goes to "), exchangeLink(x.vhost, x.alternate_exchange),
      !("alternate-exchange" in x.arguments) && muted(`, by the policy ${x.policy}`)));

async function addExchange() {
  /** @type {Overview} */
  const { exchange_types: types } = await api.get(["overview"]);
  ask({
    title: "Add an exchange",
    verb: "Add exchange",
    body: [
      row(field("Name", input("name", { required: true })), field("Type", select("type", types.map((t) => t.name), "topic"))),
      vhostField(undefined, vhostsWith("configure")),
      field("Arguments", textarea("arguments", "", { placeholder: '{"alternate-exchange": "unrouted"}' }),
        "JSON. A consistent-hash exchange hashes the routing key, or what hash-header or hash-property names."),
      checkbox("durable", "Durable: survives a restart", true),
    ],
    async change(v) {
      const path = ["exchanges", v.vhost, v.name.trim()];
      await declare(path, { type: v.type, durable: "durable" in v, arguments: jsonObject("Arguments", v.arguments) });
      location.hash = href(path);
    },
  });
}

/** @returns {(import("../ui/table.js").Column<Exchange> | false)[]} */
const columns = () => [
  { title: "Name", sort: "name", cell: (x) => exchangeLink(x.vhost, x.name) },
  vhostColumn(),
  { title: "Type", sort: "type", cell: (x) => x.type },
  { title: "Features", cell: features },
];

export const exchangesPage = () => [
  heading("Exchanges", { actions: vhostsWith("configure").length > 0 && button("Add exchange", () => attempt(addExchange)) }),
  listing({
    noun: "exchange",
    path: (vhost) => (vhost ? ["exchanges", vhost] : ["exchanges"]),
    columns: columns(),
    none: () => empty("exchanges", "No exchanges in view", "You have no permissions in any virtual host. An administrator can grant them."),
  }),
];

/**
 * @param {string} vhost
 * @param {string} name
 */
const deleteExchange = (vhost, name) => confirmChange({
  title: "Delete this exchange?",
  verb: "Delete exchange",
  danger: true,
  body: h("p", {}, h("b", {}, name), " will be gone for good."),
  request: () => ({ method: "DELETE", path: exchangePath(vhost, name) }),
  done() {
    location.hash = href(["exchanges"]);
    return `Deleted the exchange ${name}.`;
  },
});

/**
 * @param {string} vhost
 * @param {string} name
 */
export function exchangePage(vhost, name) {
  const path = exchangePath(vhost, name);
  const builtIn = !name || name.startsWith("amq.") || name === "cairn.control";
  const rights = rightsOn(vhost, path[2]);
  return [
    heading(name || "The default exchange", {
      parent: parentLink("exchanges", "Exchanges", vhost),
      actions: later("actions", rights.then(({ write, configure }) => [
        write && linkButton("Publish here", href(["publish"], { vhost, exchange: name })),
        configure && !builtIn && button("Delete exchange", () => deleteExchange(vhost, name)),
      ])),
    }),
    live(async () => {
      if (!name) return card("", empty("exchanges", "It needs no bindings", "A message published here goes to the queue that its routing key names."));
      /** @type {[Exchange, Binding[], Binding[]]} */
      const [x, outgoing, incoming] = await Promise.all([
        api.get(path), api.get([...path, "bindings", "source"]), api.get([...path, "bindings", "destination"]),
      ]);
      const { read, write } = await rights;
      return [
        h("div", { class: "chips" }, badge(x.type, "good"), features(x)),
        bindingsCard("Routes to", outgoing, "destination", { add: read && (() => addBinding({ vhost, source: name })), mayRemove: read, alternate: x.alternate_exchange }),
        incoming.length > 0 && bindingsCard("Bound from", incoming, "source", { mayRemove: write }),
      ];
    }),
  ];
}
