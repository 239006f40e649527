// One queue: its counts, and a tab for each of its sides.
import * as api from "../lib/api.js";
import { diagnose, oldestAge } from "../lib/diagnose.js";
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { History } from "../lib/history.js";
import { current, href, remember } from "../lib/route.js";
import { ask, attempt } from "../ui/dialog.js";
import { live } from "../ui/live.js";
import { button, card, empty, facts, heading, linkButton, notice, parentLink, queueLink, tiles } from "../ui/parts.js";
import { depthTiles, trafficCharts } from "../ui/traffic.js";
import { addBinding, bindingsCard } from "./bindings.js";
import { messageBrowser } from "./browser.js";
import { consumerTable } from "./consumers.js";
import { readersCard } from "./readers.js";
import { settingsCards } from "./settings.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {Named, Queue} from "../lib/types.js" */
/** @import {Traffic} from "../ui/traffic.js" */

const TABS = ["Messages", "Consumers", "Activity", "Bindings", "Settings"];

/** @param {Named} queue */
async function deleteQueue({ vhost, name }) {
  /** @type {Queue} */
  const q = await api.get(["queues", vhost, name]);
  ask({
    title: "Delete this queue?",
    verb: q.messages ? `Delete queue and ${format.count(q.messages, "message")}` : "Delete queue",
    danger: true,
    body: h("p", {}, h("b", {}, name), ` has ${format.count(q.messages, "message")} and ${format.count(q.consumers, "consumer")}. This cannot be undone.`),
    async change() {
      await api.remove(["queues", vhost, name], { "if-empty": !q.messages });
      location.hash = href(["queues"]);
      return `Deleted the queue ${name}.`;
    },
  });
}

/**
 * @param {Queue} q
 * @param {NonNullable<Queue["stream"]>} stream
 * @returns {ReturnType<typeof depthTiles>}
 */
const streamTiles = (q, stream) => [
  ["In the stream", format.number(q.messages_ready)],
  ["First offset", format.number(stream.first_offset)],
  ["Next offset", format.number(stream.next_offset)],
];

/** @param {Queue} q */
function summary(q) {
  const diagnosis = diagnose(q);
  const obvious = q.is_error_queue && !q.messages_stuck;
  return [
    diagnosis && !obvious && notice(diagnosis.tone, h("b", {}, `This queue ${diagnosis.headline}. `), diagnosis.detail,
      q.messages_stuck > 0 && q.error_queue && [" Make room in ", queueLink(q.vhost, q.error_queue), "."]),
    tiles([
      ...(q.stream ? streamTiles(q, q.stream) : depthTiles(q)),
      ["Oldest", oldestAge(q) ?? "–"],
      ["Consumers", format.number(q.consumers)],
    ]),
  ];
}

/**
 * @param {Queue} q
 * @param {Traffic} traffic
 */
function activity({ message_stats: stats }, traffic) {
  /** @type {[string, number][]} */
  const counts = [["Published", stats.publish], ["Delivered", stats.deliver_get], ["Acked", stats.ack], ["Redelivered", stats.redeliver]];
  for (const [reason, n] of Object.entries(stats.dropped)) counts.push([`Dropped or moved: ${reason}`, n]);
  return [trafficCharts(traffic), card("Since the broker started", facts(counts.map(([name, n]) => [name, format.number(n)])))];
}

/**
 * @param {string} vhost
 * @param {string} name
 */
export function queuePage(vhost, name) {
  const queue = { vhost, name };
  /** @type {Traffic} */
  const traffic = new History();

  async function load() {
    /** @type {Queue} */
    const q = await api.get(["queues", vhost, name]);
    traffic.add({ depth: q, stats: q.message_stats });
    return q;
  }

  /** @type {Record<string, () => Content>} */
  const panels = {
    Messages: () => messageBrowser(queue),
    Consumers: () => live(async () => {
      const { consumer_details: consumers = [], stream } = await load();
      return [
        card("", consumers.length
          ? consumerTable(consumers, "connection")
          : empty("connections", "No consumers", "Messages wait here until a client subscribes.")),
        stream && readersCard(queue, stream.readers),
      ];
    }),
    Activity: () => live(async () => activity(await load(), traffic)),
    Bindings: () => live(async () =>
      bindingsCard("Bound from", await api.get(["queues", vhost, name, "bindings"]), "source",
        button("Add binding", () => addBinding({ vhost, destination: name })))),
    Settings: () => live(async () => settingsCards(await load())),
  };
  const panel = h("div", { class: "stack" });
  const tabs = TABS.map((tab) => h("button", { onclick: () => open(tab) }, tab));

  /** @param {string} tab */
  function open(tab) {
    remember({ tab: tab === TABS[0] ? undefined : tab });
    for (const element of tabs) element.ariaCurrent = element.textContent === tab ? "true" : null;
    show(panel, panels[tab]());
  }
  open(TABS.find((tab) => tab === current().query.tab) ?? TABS[0]);

  const lower = h("div", { class: "stack", hidden: true }, h("nav", { class: "tabs", "aria-label": "This queue" }, tabs), panel);
  return [
    heading(name, {
      parent: parentLink("queues", "Queues", vhost),
      actions: [
        linkButton("Publish here", href(["publish"], { vhost, key: name })),
        button("Delete queue", () => attempt(() => deleteQueue(queue))),
      ],
    }),
    live(async () => {
      const q = await load().catch((error) => {
        lower.hidden ||= error.status === 404;
        throw error;
      });
      lower.hidden = false;
      return summary(q);
    }),
    lower,
  ];
}
