// One queue: its counts, and a tab for each of its sides.
import * as api from "../lib/api.js";
import { diagnose, oldestAge } from "../lib/diagnose.js";
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { History } from "../lib/history.js";
import { current, href, remember } from "../lib/route.js";
import { rightsOn } from "../lib/session.js";
import { confirmChange } from "../ui/confirm.js";
import { live } from "../ui/live.js";
import { button, card, empty, facts, heading, later, linkButton, notice, parentLink, queueLink, tiles } from "../ui/parts.js";
import { depthTiles, sampleOf, trafficCharts } from "../ui/traffic.js";
import { addBinding, bindingsCard } from "./bindings.js";
import { messageBrowser } from "./browser.js";
import { consumersCard } from "./consumers.js";
import { readersCard } from "./readers.js";
import { settingsCards } from "./settings.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {Named, Queue} from "../lib/types.js" */
/** @import {Traffic} from "../ui/traffic.js" */

const TABS = ["Messages", "Consumers", "Activity", "Bindings", "Settings"];

/** @param {Named} queue */
const deleteQueue = ({ vhost, name }) => confirmChange({
  title: "Delete this queue?",
  verb: "Delete queue",
  danger: true,
  body: h("p", {}, h("b", {}, name), " will be gone for good."),
  request: () => ({ method: "DELETE", path: ["queues", vhost, name] }),
  done() {
    location.hash = href(["queues"]);
    return `Deleted the queue ${name}.`;
  },
});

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
  for (const [reason, n] of Object.entries(stats.dropped)) counts.push([`Dropped or moved: ${format.reasonForLeaving(reason)}`, n]);
  return [trafficCharts(traffic), card("Since the broker started", facts(counts.map(([name, n]) => [name, format.number(n)])))];
}

/**
 * @param {string} vhost
 * @param {string} name
 */
export function queuePage(vhost, name) {
  const queue = { vhost, name };
  /** @type {Traffic} */
  const traffic = new History("queue", vhost, name);
  const rights = rightsOn(vhost, name);

  async function load() {
    /** @type {Queue} */
    const q = await api.get(["queues", vhost, name]);
    traffic.add(sampleOf(q, q.message_stats));
    return q;
  }

  /** @type {Record<string, () => Content>} */
  const panels = {
    Messages: () => later("stack", rights.then(({ read }) =>
      read ? messageBrowser(queue) : card("", empty("problem", "You may not read this queue", "Its messages take the permission to read it.")))),
    Consumers: () => live(async () => {
      const q = await load();
      return [consumersCard(q), q.stream && readersCard(queue, q.stream.readers, (await rights).configure)];
    }),
    Activity: () => live(async () => activity(await load(), traffic)),
    Bindings: () => live(async () =>
      bindingsCard("Bound from", await api.get(["queues", vhost, name, "bindings"]), "source",
        { add: (await rights).write && (() => addBinding({ vhost, destination: name })), mayRemove: (await rights).write })),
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
      actions: later("actions", Promise.all([rights, rightsOn(vhost, "amq.default")]).then(([own, ofExchange]) => [
        ofExchange.write && linkButton("Publish here", href(["publish"], { vhost, key: name })),
        own.configure && button("Delete queue", () => deleteQueue(queue)),
      ])),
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
