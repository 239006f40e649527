// Bridges, which forward messages from one broker to another.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { ask, attempt } from "../ui/dialog.js";
import { checkbox, field, input, jsonObject, row, select, textarea } from "../ui/form.js";
import { live } from "../ui/live.js";
import { badge, button, card, code, configured, empty, facts, heading, muted, notice } from "../ui/parts.js";

/** @import {Bridge, BridgeEnd} from "../lib/types.js" */

const TONES = /** @type {const} */ ({ running: "good", stopped: "plain", reconnecting: "warn", failed: "bad" });

/**
 * @param {string} label
 * @param {"source" | "target"} side
 */
const endFields = (label, side) =>
  row(
    field(label, input(side, { required: true, placeholder: "/queue/orders" })),
    field(`${label} broker's URL`, input(`${side}_url`, { placeholder: "None: this broker" })));

const add = () => ask({
  title: "Add a bridge",
  verb: "Add bridge",
  body: [
    row(field("Name", input("name", { required: true })), field("Guarantee", select("qos", ["exactly-once", "duplicate-okay", "at-most-once"]))),
    endFields("Source", "source"),
    endFields("Target", "target"),
    checkbox("keep_key", "To an exchange or topic, keep each message's routing key", false),
    h("small", { class: "muted" }, "A URL is like amqp://user:password@host:5672/, with amqp, amqps, stomp, stomps, or for OpenWire tcp or ssl."),
    field("Other settings", textarea("more", "", { placeholder: `{"selector": "region = 'eu'", "batch-size": 100}` }),
      "JSON, with the keys of a [[bridge]] entry."),
  ],
  async change(v) {
    const more = jsonObject("Other settings", v.more);
    /** @param {"source" | "target"} side */
    const end = (side) => Object.assign({ destination: v[side], url: v[`${side}_url`] || undefined }, more[side]);
    const target = { ...(v.keep_key ? { "keep-key": true } : {}), ...end("target") };
    await api.create(["bridges", v.name], { qos: v.qos, ...more, source: end("source"), target });
    return "Added the bridge.";
  },
});

/** @param {Bridge} bridge */
const remove = ({ name, subscription, backlog }) => ask({
  title: "Delete this bridge?",
  verb: "Delete bridge",
  danger: true,
  body: [
    h("p", {}, h("b", {}, name), " stops forwarding, and its settings are gone. To pause it, stop it instead."),
    subscription && backlog !== 0 && notice("warn",
      `Its subscription is deleted too, with ${backlog ? format.count(backlog, "message") : "any messages"} that it has not forwarded.`),
  ],
  async change() {
    await api.remove(["bridges", name]);
    return `Deleted the bridge ${name}.`;
  },
});

/** @param {BridgeEnd} end */
const place = ({ url, vhost, destination }) =>
  [destination, muted(url ? ` at ${url}` : vhost && vhost !== "/" ? ` on this broker, in ${vhost}` : " on this broker")];

/** @param {Bridge} b */
function bridgeCard(b) {
  /** @type {(label: string, verb: string) => HTMLElement} */
  const action = (label, verb) => button(label, () => attempt(() => api.post(["bridges", b.name, verb])), "quiet");
  return h("section", { class: "card", "data-key": b.name, "aria-label": b.name },
    h("header", {},
      h("div", { class: "chips" }, h("h2", {}, b.name), badge(b.state, TONES[b.state])),
      h("div", { class: "actions" },
        b.state === "failed" && action("Try again", "start"),
        b.state === "stopped" ? action("Start", "start") : action("Stop", "stop"),
        b.configured ? configured() : button("Delete", () => remove(b), "quiet"))),
    b.error && notice(b.state === "failed" ? "bad" : "warn", b.error),
    b.warning && notice("warn", b.warning),
    facts([
      ["From", place(b.source)],
      ["To", [place(b.target), b.target["keep-key"] && muted(", with each message's routing key")]],
      ["Selector", b.selector && code(b.selector)],
      ["Guarantee", b.qos ? [b.qos, b.degraded && muted(`, not ${b.requested_qos}: ${b.degraded}`)] : muted(`${b.requested_qos} is asked for`)],
      ["Forwarded", format.count(b.forwarded, "message")],
      ["Notes", b.notes],
    ]));
}

async function load() {
  /** @type {Bridge[]} */
  const bridges = await api.get(["bridges"]);
  if (bridges.length) return bridges.map(bridgeCard);
  return card("", empty("bridges", "No bridges", "A bridge forwards a queue or a topic to or from another Cairn, RabbitMQ or ActiveMQ."));
}

export const bridgesPage = () => [heading("Bridges", { actions: button("Add bridge", add) }), live(load)];
