// Messages that wait for their time, and schedules that repeat. The list holds still while it is read.
import * as api from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { failure } from "../ui/live.js";
import { button, card, code, empty, heading, inVhost, muted } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { only } from "./message.js";
import { confirmDelete, confirmDeliverNow } from "./replay.js";

/** @import {Message, Messages, Queue} from "../lib/types.js" */

const QUEUES_AT_ONCE = 10;
const PAGE_SIZE = 10;
const PREVIEW_BYTES = 120;

/** The queue that keeps the schedules of topics. */
const OF_TOPICS = "$sys.schedules";

/** @param {Message} m */
function repeats({ schedule }) {
  if (!schedule) return muted("No");
  const { cron, period, repeats_left: left } = schedule;
  return [cron && code(cron), period && h("div", {}, `Every ${format.duration(period)}, ${left < 0 ? "for ever" : format.count(left, "more time")}`)];
}

/**
 * @param {Queue} queue
 * @param {Message[]} messages
 * @param {() => void} changed
 */
const scheduleTable = (queue, messages, changed) => table(messages, (m) => m.copy_id, [
  { title: "Due", cell: (m) => format.time(m.due_at ?? 0) },
  queue.name === OF_TOPICS && { title: "Topic", cell: (m) => m.routing_key },
  { title: "Repeats", cell: repeats },
  { title: "Body", cell: (m) => (m.payload_encoding === "base64" ? muted("(binary)") : code(m.payload, m.truncated && "…")) },
  {
    title: "",
    cell(m) {
      const choice = { queue, selector: only(m), single: true, samples: [m], changed };
      return [button("Deliver now", () => confirmDeliverNow(choice), "quiet"), button("Delete", () => confirmDelete(choice), "quiet")];
    },
  },
]);

/**
 * @param {Queue} q
 * @param {() => void} changed
 */
function queueCard(q, changed) {
  const body = h("div", { class: "divided" });
  const title = q.name === OF_TOPICS ? "To topics" : q.name;
  /** @type {Message[]} */
  const messages = [];

  /** @param {string} [after] */
  async function more(after) {
    try {
      /** @type {Messages} */
      const page = await api.get(["queues", q.vhost, q.name, "messages"], { scheduled: true, limit: PAGE_SIZE, truncate: PREVIEW_BYTES, after });
      messages.push(...page.messages);
      const total = q.messages_delayed - q.messages_retrying;
      show(body, scheduleTable(q, messages, changed), page.next && messages.length < total &&
        h("footer", {}, `The next ${format.number(messages.length)} of ${format.number(total)}`, button("Show more", () => more(page.next), "quiet")));
    } catch (error) {
      show(body, h("footer", {}, format.reason(error)));
    }
  }
  more();
  return h("section", { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, h("a", { href: href(["queues", q.vhost, q.name]) }, title), inVhost(q.vhost))), body);
}

export function schedulesPage() {
  const content = h("div", { class: "stack", tabindex: -1 });

  async function load(most = QUEUES_AT_ONCE) {
    try {
      /** @type {Queue[]} */
      const all = await api.get(["queues"], { columns: "vhost,name,messages_delayed,messages_retrying" });
      const queues = all.filter((q) => q.messages_delayed > q.messages_retrying);
      const changed = () => load(most).then(() => content.focus({ preventScroll: true }));
      show(content,
        queues.slice(0, most).map((q) => queueCard(q, changed)),
        queues.length > most && h("div", {}, button(`Show more of ${format.count(queues.length, "queue")}`, () => load(most + QUEUES_AT_ONCE))),
        !queues.length && card("", empty("schedules", "Nothing is scheduled", "A message shows here if it was sent with a delay, a delivery time, a period or a cron expression.")));
    } catch (error) {
      show(content, failure(error));
    }
  }
  load();
  return [heading("Schedules", { about: "Messages that wait for their time, the soonest first.", actions: button("Refresh", () => load()) }), content];
}
