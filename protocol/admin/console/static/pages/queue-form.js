// The form that adds a queue or a stream.
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { vhostsWith } from "../lib/session.js";
import { declare } from "../ui/confirm.js";
import { ask } from "../ui/dialog.js";
import { checkbox, field, input, jsonObject, row, select, textarea, vhostField } from "../ui/form.js";
import { button } from "../ui/parts.js";

/** @import {Values} from "../ui/form.js" */

const NUMBERS = ["x-max-deliveries", "x-max-length", "x-message-ttl", "x-max-length-bytes"];

/** @type {(label: string, name: string, placeholder: string) => HTMLElement} */
const setting = (label, name, placeholder) => field(label, input(name, { placeholder, type: NUMBERS.includes(name) && "number" }));

const queueFields = () => [
  row(setting("Deliveries at most", "x-max-deliveries", "No limit"), setting("Delay before a retry", "x-redelivery-delay", "None, or such as 15s")),
  row(setting("Error queue", "x-error-queue", "None"), setting("Messages expire after, in ms", "x-message-ttl", "Never")),
  row(
    setting("Messages at most", "x-max-length", "No limit"),
    field("When it is full", select("x-overflow", [["", "Drop the oldest"], ["reject-publish", "Refuse the new one"]]))),
];

const streamFields = () => [
  input("x-queue-type", { type: "hidden", value: "stream" }),
  row(setting("Keep messages for", "x-max-age", "Always, or such as 7D"), setting("Bytes at most", "x-max-length-bytes", "No limit")),
];

/** @param {Values} v */
function argumentsOf(v) {
  const args = jsonObject("Other arguments", v.arguments);
  for (const [name, text] of Object.entries(v)) {
    if (!name.startsWith("x-") || !text.trim()) continue;
    if (name in args) throw new Error(`${name} is given twice: in its field, and among the other arguments.`);
    args[name] = NUMBERS.includes(name) ? Number(text) : text.trim();
  }
  return args;
}

/** @param {"queue" | "stream"} kind */
const add = (kind) => ask({
  title: `Add a ${kind}`,
  verb: `Add ${kind}`,
  body: [
    row(field("Name", input("name", { required: true })), vhostField(undefined, vhostsWith("configure"))),
    kind === "queue" ? queueFields() : streamFields(),
    field("Other arguments", textarea("arguments", "", { rows: 2, placeholder: '{"x-trace-window": "1h"}' }), "JSON."),
    kind === "queue" && checkbox("durable", "Durable: survives a restart", true),
    h("small", { class: "muted" }, `These are fixed once the ${kind} exists. A policy can be changed later.`),
  ],
  async change(v) {
    const path = ["queues", v.vhost, v.name.trim()];
    await declare(path, { durable: kind === "stream" || "durable" in v, arguments: argumentsOf(v) });
    location.hash = href(path);
  },
});

/** @param {"queue" | "stream"} kind */
export const addButton = (kind) => vhostsWith("configure").length > 0 && button(`Add ${kind}`, () => add(kind));
