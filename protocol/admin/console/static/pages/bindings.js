// The bindings of a queue or an exchange.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask } from "../ui/dialog.js";
import { field, input, jsonObject, row, select, textarea } from "../ui/form.js";
import { button, card, code, empty, exchangeLink, muted, pairs, queueLink } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import {Binding} from "../lib/types.js" */

/** @param {{vhost: string, source: string, destination: string, destination_type: string}} b */
const path = (b) => ["bindings", b.vhost, "e", b.source, b.destination_type[0], b.destination];

/** @param {{vhost: string, source?: string, destination?: string}} given the end that the page is about */
export const addBinding = ({ vhost, source, destination }) => ask({
  title: "Add a binding",
  verb: "Add binding",
  body: [
    field("From exchange", input("source", { required: true, value: source, autofocus: !source })),
    row(
      field("To", select("type", ["queue", "exchange"])),
      field("Named", input("destination", { required: true, value: destination, autofocus: Boolean(source) }))),
    field("Routing key", input("key"), "On a topic exchange, * stands for one word and # for any number. On a consistent-hash exchange it is a weight, such as 1."),
    field("Arguments", textarea("arguments", "", { placeholder: `{"x-selector": "region = 'eu'"}` }), "JSON."),
  ],
  async change(v) {
    const ends = { vhost, source: v.source, destination: v.destination, destination_type: v.type };
    await api.post(path(ends), { routing_key: v.key, arguments: jsonObject("Arguments", v.arguments) });
    return "Added the binding.";
  },
});

/** @param {Binding} b */
const unbind = (b) => ask({
  title: "Remove this binding?",
  verb: "Remove binding",
  danger: true,
  body: h("p", {}, h("b", {}, b.source), " will stop routing to ", h("b", {}, b.destination), b.routing_key && [" by the key ", code(b.routing_key)], "."),
  async change() {
    await api.remove([...path(b), b.properties_key]);
    return "Removed the binding.";
  },
});

/** @param {Binding} b */
const destinationCell = (b) =>
  b.destination_type === "queue" ? queueLink(b.vhost, b.destination) : [exchangeLink(b.vhost, b.destination), muted(" exchange")];

/**
 * @param {string} title
 * @param {Binding[]} bindings
 * @param {"source" | "destination"} other the end that the page is not about
 * @param {{add?: (() => unknown) | false, mayRemove?: boolean, alternate?: string}} more
 */
export const bindingsCard = (title, bindings, other, { add, mayRemove, alternate }) =>
  card(title, bindings.length
    ? table(bindings, (b) => [...path(b), b.properties_key], [
      other === "source" ? { title: "Exchange", cell: (b) => exchangeLink(b.vhost, b.source) } : { title: "Destination", cell: destinationCell },
      { title: "Routing key", cell: (b) => b.routing_key && code(b.routing_key) },
      { title: "Arguments", cell: (b) => pairs(b.arguments) },
      { title: "", cell: (b) => mayRemove && b.source && button("Remove", () => unbind(b), "quiet") },
    ])
    : empty("exchanges", "No bindings", alternate ? `Every message published here goes to ${alternate}.` : "A message published here reaches no queue until one is bound."),
  add && button("Add binding", add));
