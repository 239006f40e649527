// The first screen: what needs attention, then how busy the broker is.
import * as api from "../lib/api.js";
import { DIAGNOSED_FIELDS } from "../lib/diagnose.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { History } from "../lib/history.js";
import { href } from "../lib/route.js";
import { may } from "../lib/session.js";
import { live } from "../ui/live.js";
import { card, facts, heading, notice, tiles } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { depthTiles, sampleOf, trafficCharts } from "../ui/traffic.js";
import { attention } from "./attention.js";
import { clusterCard, clusterNotice } from "./cluster.js";
import { queueColumns } from "./queues.js";

/** @import {BrokerNode, ClusterNode, Overview, Page, Queue} from "../lib/types.js" */

const DEEPEST = 5;

/** Every queue that holds messages, the deepest first. */
async function queuesWithMessages() {
  const columns = `vhost,name,messages,messages_delayed,${DIAGNOSED_FIELDS}`;
  const query = { columns, sort: "messages", sort_reverse: true };
  /** @type {Page<Queue>} */
  let { items, page_count } = await api.get(["queues"], { ...query, page: 1, page_size: 200 });
  if (page_count > 1 && items.at(-1)?.messages) items = await api.get(["queues"], query);
  return items.filter((q) => q.messages);
}

/**
 * @param {Overview} overview
 * @param {BrokerNode} [node]
 */
const brokerCard = (overview, node) =>
  card("Broker", facts([
    ["Node", overview.node],
    ["Version", overview.product_version],
    ["Running for", format.age(overview.uptime)],
    ["Listening", overview.listeners.map((l) => h("div", {}, `${l.protocol} on ${l.ip_address}, port ${l.port}`))],
    ["Messages in memory", node && `${format.bytes(node.mem_used)} of ${format.bytes(node.mem_limit)}`],
    ["Disk", node && `${format.bytes(node.disk_used)} used, ${format.bytes(node.disk_free)} free`],
  ]));

/** @param {import("../ui/traffic.js").Traffic} traffic */
async function load(traffic) {
  /** @type {[Overview, Queue[], BrokerNode[], {nodes: ClusterNode[]}]} */
  const [overview, queues, nodes, cluster] = await Promise.all([
    api.get(["overview"]).then((/** @type {Overview} */ o) => {
      traffic.add(sampleOf(o.queue_totals, o.message_stats));
      return o;
    }),
    queuesWithMessages(),
    may("monitoring") ? api.get(["nodes"]) : [],
    api.get(["cluster"]),
  ]);
  const totals = overview.object_totals;
  const allQueues = h("a", { href: href(["queues"], { sort: "messages", reverse: true }) }, "All queues");
  return [
    overview.alarm && notice("bad", h("b", {}, "Publishers are held. "), overview.alarm),
    clusterNotice(cluster.nodes),
    await attention(queues, totals.queues),
    tiles([
      ...depthTiles(overview.queue_totals),
      ["Queues", format.number(totals.queues)],
      ["Consumers", format.number(totals.consumers)],
      ["Connections", format.number(totals.connections)],
    ]),
    trafficCharts(traffic),
    queues.length > 0 && card("Deepest queues", table(queues.slice(0, DEEPEST), (q) => [q.vhost, q.name], queueColumns()), allQueues),
    clusterCard(cluster.nodes),
    brokerCard(overview, nodes[0]),
  ];
}

export function overviewPage() {
  const traffic = new History("overview");
  return [heading("Overview"), live(() => load(traffic))];
}
