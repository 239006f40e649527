// The list of streams, with how far behind their readers are.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { listing } from "../ui/listing.js";
import { empty, figure, heading, muted, queueLink, rate } from "../ui/parts.js";
import { vhostColumn } from "../ui/table.js";
import { addButton } from "./queue-form.js";

/** @import {Queue} from "../lib/types.js" */

const SHOWN_READERS = 3;

/** @param {Queue} q */
function readersCell(q) {
  const readers = (q.stream?.readers ?? []).toSorted((a, b) => b.lag - a.lag);
  if (!readers.length) return muted("None");
  const address = href(["queues", q.vhost, q.name], { tab: "Consumers" });
  return [
    readers.slice(0, SHOWN_READERS).map((r) => h("div", {}, h("a", { href: address }, r.name), muted(r.lag ? ` ${format.number(r.lag)} behind` : " up to date"))),
    readers.length > SHOWN_READERS && h("small", {}, `${format.number(readers.length - SHOWN_READERS)} more`),
  ];
}

/** @returns {(import("../ui/table.js").Column<Queue> | false)[]} */
const columns = () => [
  { title: "Name", sort: "name", cell: (q) => queueLink(q.vhost, q.name) },
  vhostColumn(),
  { title: "Named readers", cell: readersCell },
  { title: "Messages", sort: "messages_ready", numeric: true, cell: (q) => figure(q.messages_ready) },
  { title: "Size", sort: "message_bytes_ready", numeric: true, cell: (q) => format.bytes(q.message_bytes_ready) },
  { title: "In", sort: "message_stats.publish_details.rate", numeric: true, cell: (q) => rate(q.message_stats.publish_details) },
  { title: "Oldest", sort: "oldest_message_age", numeric: true, cell: (q) => (q.messages_ready ? format.age(q.oldest_message_age) : muted("–")) },
  { title: "Consumers", sort: "consumers", numeric: true, cell: (q) => figure(q.consumers) },
];

export const streamsPage = () => [
  heading("Streams", { actions: addButton("stream") }),
  listing({
    noun: "stream",
    path: (vhost) => (vhost ? ["queues", vhost] : ["queues"]),
    query: { streams: true },
    columns: columns(),
    none: () => empty("streams", "No streams", "A stream keeps its messages after they are read, so that any number of readers can go through them, each at its own pace."),
  }),
];
