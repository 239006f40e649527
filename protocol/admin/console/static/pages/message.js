// One message: a line in the browser, which opens to show all of it.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { equals } from "../lib/selector.js";
import { attempt } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { prettyJSON } from "../ui/json.js";
import { badge, button, code, facts, linkButton, muted, notice, queueLink } from "../ui/parts.js";
import { confirmDelete, confirmDeliverNow, confirmReplay } from "./replay.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {Message, Messages, Named, Table} from "../lib/types.js" */

const PREVIEW_CHARS = 240;
const HEX_BYTES = 512;

// These only repeat parts of x-death.
const RETOLD = /^x-(first|last)-death-/;

/**
 * The selector for one message. Its other copies, and other messages of a sender that repeats ids, do not match.
 * @param {Message} m
 */
export const only = (m) => equals("JMS_CairnCopyID", m.copy_id);

/** @param {Message} m */
const bodyBytes = (m) =>
  m.payload_encoding === "base64" ? Uint8Array.from(atob(m.payload), (c) => c.charCodeAt(0)) : new TextEncoder().encode(m.payload);

/** @param {Uint8Array} bytes */
function hexDump(bytes) {
  const hex = [...bytes].map((byte, i) => byte.toString(16).padStart(2, "0") + (i % 16 === 15 ? "\n" : " "));
  return hex.join("");
}

/** @param {Message} m */
function body(m) {
  if (!m.payload_bytes) return muted("Empty");
  const binary = m.payload_encoding === "base64";
  const content = binary ? hexDump(bodyBytes(m).subarray(0, HEX_BYTES)) : (prettyJSON(m.payload) ?? m.payload);
  const cut = m.truncated || (binary && m.payload_bytes > HEX_BYTES);
  return [h("pre", { tabindex: 0 }, content), cut && h("small", { class: "muted" }, "This is only the start. Download the body for all of it.")];
}

/**
 * @param {Named} queue
 * @param {Message} m
 */
async function download(queue, m) {
  const query = { selector: only(m), limit: 1 };
  /** @type {Messages} */
  let page = { messages: m.truncated ? [] : [m], next: "" };
  while (!page.messages.length) {
    if (page.next === undefined) throw new Error("The message has left the queue.");
    page = await api.getSlowly(["queues", queue.vhost, queue.name, "messages"], { ...query, after: page.next });
  }
  // Never the message's own content type: a browser must not render the body.
  const url = URL.createObjectURL(new Blob([bodyBytes(page.messages[0])], { type: "application/octet-stream" }));
  h("a", { href: url, download: `${m.id.replace(/\W/g, "-")}.bin` }).click();
  URL.revokeObjectURL(url);
}

/**
 * @param {Named} queue
 * @param {Message} m
 */
function failure(queue, m) {
  if (!m.failed_in) return undefined;
  const history = m.headers["x-death"];
  const { reason, count, time } = (Array.isArray(history) && history[0]) || {};
  const when = typeof time === "number" && `${count > 1 ? ", first" : ""} at ${format.time(time * 1000)}`;
  return notice("bad",
    m.error && m.error !== reason && h("p", {}, h("b", {}, m.error)),
    h("p", {}, "It failed in ", queueLink(queue.vhost, m.failed_in), count > 1 && ` ${count} times`, when,
      typeof reason === "string" && `: ${format.reasonForLeaving(reason)}`, "."));
}

/**
 * @param {string} title
 * @param {Content} content
 */
const part = (title, content) => h("div", {}, h("h3", {}, title), content);

/**
 * A table or an array gets spaces at which its line can break.
 * @param {unknown} v
 */
const fieldValue = (v) => (typeof v === "object" ? code(JSON.stringify(v, null, 1).replace(/\n */g, " ")) : format.value(v) || '""');

/**
 * @param {string} title
 * @param {[string, unknown][]} entries
 */
const fields = (title, entries) => entries.length > 0 && part(title, facts(entries.map(([name, v]) => [name, fieldValue(v)])));

/**
 * @param {Named} queue
 * @param {Message} m
 * @param {() => void} changed
 * @param {boolean} inStream
 */
function detail(queue, m, changed, inStream) {
  const movable = m.state === "ready" && !inStream;
  const choice = { queue, selector: only(m), single: true, samples: [m], changed };
  /** @type {Table} */
  const jms = {
    ...m.jms,
    JMSTimestamp: m.jms.JMSTimestamp ? format.dateTime(m.jms.JMSTimestamp) : "None",
    JMSExpiration: m.jms.JMSExpiration ? format.dateTime(m.jms.JMSExpiration) : "Never",
    ...(m.id !== m.cairn_id && { JMS_CairnID: m.cairn_id }),
    "Deliveries from here": m.delivery_count,
  };
  return h("div", { class: "stack" },
    failure(queue, m),
    h("div", { class: "columns" },
      h("div", { class: "stack" },
        part(`Body, ${format.bytes(m.payload_bytes)}`, body(m)),
        h("div", { class: "actions" },
          movable && button(m.failed_in ? "Replay this" : "Move this", () => confirmReplay(choice)),
          m.state === "delayed" && button("Deliver this now", () => confirmDeliverNow(choice)),
          button("Download body", () => attempt(() => download(queue, m))),
          linkButton("Trace it", href(["trace"], { id: m.cairn_id })),
          (movable || m.state === "delayed" || m.state === "stuck") && button("Delete this", () => confirmDelete(choice), "danger")),
        fields("AMQP properties", Object.entries(m.properties))),
      h("div", { class: "stack" },
        fields("Headers", Object.entries(m.headers).filter(([name]) => !(m.failed_in && RETOLD.test(name)))),
        fields("JMS", Object.entries(jms)))));
}

/**
 * @param {Named} queue
 * @param {Message} m
 * @param {() => void} changed called after the message is replayed or deleted
 * @param {boolean} [inStream]
 */
export function messageRow(queue, m, changed, inStream = false) {
  const preview = m.payload_encoding === "base64" ? "(binary)" : m.payload.slice(0, PREVIEW_CHARS);
  /** @type {HTMLDetailsElement} */
  const row = h("details", { class: "message", ontoggle: () => row.children.length > 1 || row.append(detail(queue, m, changed, inStream)) },
    h("summary", {},
      icon("chevron"),
      h("time", {}, format.time(m.accepted_at)),
      m.state !== "ready" && badge(m.state, m.state === "stuck" ? "bad" : "plain"),
      m.due_at ? muted(`due ${format.time(m.due_at)}`) : false,
      m.error && h("span", { class: "error clip" }, m.error),
      h("code", { class: "preview clip" }, preview),
      h("span", { class: "size" }, m.failed_in ? `from ${m.failed_in}` : format.bytes(m.payload_bytes))));
  return row;
}
