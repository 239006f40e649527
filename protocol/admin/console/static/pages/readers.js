// A stream's named readers.
import { h } from "../lib/dom.js";
import { confirmChange } from "../ui/confirm.js";
import { button, card, empty, figure } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import {Named, StreamReader} from "../lib/types.js" */

/**
 * @param {Named} stream
 * @param {StreamReader} reader
 */
const forget = ({ vhost, name }, reader) => confirmChange({
  title: "Forget this reader?",
  verb: "Forget reader",
  danger: true,
  body: h("p", {}, "The position of ", h("b", {}, reader.name), " will be gone."),
  request: () => ({ method: "DELETE", path: ["queues", vhost, name, "readers", reader.name] }),
  done: () => `Forgot the reader ${reader.name}.`,
});

/**
 * @param {Named} stream
 * @param {StreamReader[]} readers
 * @param {boolean} [mayForget]
 */
export const readersCard = (stream, readers, mayForget) => card("Named readers", readers.length
  ? table(readers, (r) => r.name, [
    { title: "Reader", cell: (r) => r.name },
    { title: "Next offset", numeric: true, cell: (r) => figure(r.next_offset) },
    { title: "Lag", numeric: true, cell: (r) => figure(r.lag) },
    { title: "Unacked", numeric: true, cell: (r) => figure(r.unacked) },
    { title: "Consumers", numeric: true, cell: (r) => figure(r.consumers) },
    { title: "", cell: (r) => mayForget && !r.consumers && !r.unacked && button("Forget", () => forget(stream, r)) },
  ])
  : empty("connections", "No named readers", "The broker keeps the position of a consumer that gives x-stream-consumer."));
