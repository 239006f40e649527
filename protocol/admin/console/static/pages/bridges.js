// Bridges, which forward messages from one broker to another.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { confirmChange } from "../ui/confirm.js";
import { attempt } from "../ui/dialog.js";
import { live } from "../ui/live.js";
import { badge, button, card, code, configured, empty, facts, heading, muted, notice } from "../ui/parts.js";
import { addBridge, editBridge } from "./bridge-form.js";

/** @import {Bridge, BridgeEnd} from "../lib/types.js" */

const TONES = /** @type {const} */ ({ running: "good", stopped: "plain", reconnecting: "warn", failed: "bad" });

/** @param {string} name */
const remove = (name) => confirmChange({
  title: "Delete this bridge?",
  verb: "Delete bridge",
  danger: true,
  body: h("p", {}, h("b", {}, name)),
  request: () => ({ method: "DELETE", path: ["bridges", name] }),
  done: () => `Deleted the bridge ${name}.`,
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
        b.definition && button("Edit", () => attempt(() => editBridge(b.name)), "quiet"),
        b.configured ? configured() : button("Delete", () => remove(b.name), "quiet"))),
    b.error && notice(b.state === "failed" ? "bad" : "warn", b.error),
    b.warning && notice("warn", b.warning),
    facts([
      ["From", place(b.source)],
      ["To", [place(b.target), b.target["keep-key"] && muted(", with each message's routing key")]],
      ["Selector", b.selector && code(b.selector)],
      ["Guarantee", b.qos ? [b.qos, b.degraded && muted(`, not ${b.requested_qos}: ${b.degraded}`)] : muted(`${b.requested_qos} is asked for`)],
      ["Forwarded", format.count(b.forwarded, "message")],
      ["Waiting", b.backlog !== undefined && format.count(b.backlog, "message")],
      ["Notes", b.notes],
    ]));
}

async function load() {
  /** @type {Bridge[]} */
  const bridges = await api.get(["bridges"]);
  if (bridges.length) return bridges.map(bridgeCard);
  return card("", empty("bridges", "No bridges", "A bridge forwards a queue or a topic to or from another Cairn, RabbitMQ or ActiveMQ."));
}

export const bridgesPage = () => [heading("Bridges", { actions: button("Add bridge", addBridge) }), live(load)];
