// A stream's named readers.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { ask } from "../ui/dialog.js";
import { button, card, empty, figure } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import {Named, StreamReader} from "../lib/types.js" */

/**
 * @param {Named} stream
 * @param {StreamReader} reader
 */
const forget = ({ vhost, name }, reader) => ask({
  title: "Forget this reader?",
  verb: "Forget reader",
  danger: true,
  body: h("p", {}, h("b", {}, reader.name), ` has ${format.count(reader.lag, "message")} left to read. `,
    "Its next consumer starts at the offset that it asks for, and so may skip or repeat messages. The stream keeps them all."),
  async change() {
    await api.remove(["queues", vhost, name, "readers", reader.name]);
    return `Forgot the reader ${reader.name}.`;
  },
});

/**
 * @param {Named} stream
 * @param {StreamReader[]} readers
 */
export const readersCard = (stream, readers) => card("Named readers", readers.length
  ? table(readers, (r) => r.name, [
    { title: "Reader", cell: (r) => r.name },
    { title: "Next offset", numeric: true, cell: (r) => figure(r.next_offset) },
    { title: "Lag", numeric: true, cell: (r) => figure(r.lag) },
    { title: "Unacked", numeric: true, cell: (r) => figure(r.unacked) },
    { title: "Consumers", numeric: true, cell: (r) => figure(r.consumers) },
    { title: "", cell: (r) => !r.consumers && !r.unacked && button("Forget", () => forget(stream, r)) },
  ])
  : empty("connections", "No named readers", "The broker keeps the position of a consumer that gives x-stream-consumer."));
