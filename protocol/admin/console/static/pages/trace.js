// Finds a message by an id, and tells its story.
import * as api from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { current, href, remember } from "../lib/route.js";
import { vhostsWith } from "../lib/session.js";
import { searchBox } from "../ui/form.js";
import { failure } from "../ui/live.js";
import { badge, card, code, empty, exchangeLink, heading, inVhost, muted, notice, queueLink } from "../ui/parts.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {TraceEvent} from "../lib/types.js" */
/** @import {Tone} from "../ui/parts.js" */

/** @type {Record<TraceEvent["event"], [label: string, tone: Tone]>} */
const KINDS = {
  accepted: ["Accepted", "plain"], routed: ["Queued", "plain"], delivered: ["Delivered", "plain"], released: ["Released", "plain"],
  failed: ["Failed", "bad"], moved: ["Moved", "warn"], acked: ["Acked", "good"], dropped: ["Dropped", "bad"],
};

/** @param {TraceEvent} e */
const party = (e) => (e.bridge ? ["the bridge ", h("b", {}, e.bridge)] : e.user ? h("b", {}, e.user) : "the broker");

/**
 * @param {string} vhost
 * @param {TraceEvent} e
 * @returns {Content}
 */
function sentence(vhost, e) {
  /** @param {string} [name] */
  const queue = (name) => (name ? queueLink(vhost, name) : "a queue that you may not read");
  const why = e.reason && `: ${format.reasonForLeaving(e.reason)}`;
  switch (e.event) {
    case "accepted": return ["from ", party(e), e.exchange && [" on ", exchangeLink(vhost, e.exchange)], e.routing_key && [" with the key ", code(e.routing_key)]];
    case "routed": return ["in ", queue(e.queue), e.due_at ? `, due ${format.time(e.due_at)}` : ""];
    case "delivered": return ["from ", queue(e.queue), " to ", party(e), e.delivery ? `, delivery ${e.delivery}` : ""];
    case "moved": return ["from ", queue(e.queue), " to ", queue(e.to), why];
    case "dropped": return ["from ", queue(e.queue), why];
    default: return ["in ", queue(e.queue), " by ", party(e)];
  }
}

/**
 * @param {string} vhost
 * @param {TraceEvent} e
 */
function step(vhost, e) {
  const [label, tone] = KINDS[e.event];
  const where = (e.event === "accepted" || e.event === "delivered") &&
    [e.consumer && `consumer ${e.consumer}`, e.connection && `connection ${e.connection}`].filter(Boolean).join(", ");
  return h("li", { class: tone },
    h("time", {}, format.time(e.at), muted(`.${String(e.at % 1000).padStart(3, "0")}`)),
    h("span", {}, badge(label, tone)),
    h("div", {}, sentence(vhost, e), e.error && h("p", { class: "error" }, e.error), where && h("small", {}, where)));
}

/** @param {string} id */
async function stories(id) {
  const answers = await Promise.all(vhostsWith("read").map(async (vhost) => {
    /** @type {{events: TraceEvent[], partial: boolean}} */
    const { events, partial } = await api.get(["trace", vhost], { id });
    return { partial, found: [...Map.groupBy(events, (e) => e.message_id)].map(([message, events]) => ({ vhost, message, events })) };
  }));
  const found = answers.flatMap((a) => a.found).sort((a, b) => a.events[0].at - b.events[0].at);
  if (!found.length) {
    return card("", empty("trace", "No trace of this id", "Events are kept only where a queue has a trace window, and only for that long. A ",
      h("a", { href: href(["policies"]) }, "policy"), " with ", code('{"trace-window": "1h"}'), " gives it one."));
  }
  return [
    answers.some((a) => a.partial) && notice("warn", "There may be more than this: one search reads only so far."),
    found.map(({ vhost, message, events }) => h("section", { class: "card", "aria-label": message },
      h("header", {}, h("h2", {}, message, inVhost(vhost))),
      h("ol", { class: "timeline" }, events.map((e) => step(vhost, e))))),
  ];
}

export function tracePage() {
  const box = searchBox("id", "Message id or correlation id", { value: current().query.id, class: "mono" });
  const field = /** @type {HTMLInputElement} */ (box.querySelector("input"));
  const results = h("div", { class: "stack", "aria-live": "polite" });
  let turn = 0;

  async function search() {
    const id = field.value.trim();
    const mine = ++turn;
    remember({ id });
    show(results, id ? h("p", { class: "loading" }, "Looking…") : card("", empty("trace", "Where did a message go?",
      "Give the broker's id of it, its sender's id or its correlation id. The last two also follow it across a bridge.")));
    const content = id && (await stories(id).catch(failure));
    if (id && mine === turn) show(results, content);
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    search();
  }

  search();
  return [heading("Find a message"), h("form", { class: "toolbar selector", role: "search", onsubmit }, box, h("button", { class: "button primary" }, "Find")), results];
}
