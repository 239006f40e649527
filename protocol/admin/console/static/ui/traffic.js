// The figures and charts that the broker and a single queue have in common.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { chart } from "./chart.js";

/** @import {Depth, Stats} from "../lib/types.js" */
/** @typedef {import("../lib/history.js").History<ReturnType<typeof sampleOf>>} Traffic */

/**
 * @param {Depth} depth
 * @param {Stats} stats
 */
export const sampleOf = (depth, { publish, deliver_get, ack, redeliver }) =>
  ({ publish, deliver_get, ack, redeliver, ready: depth.messages_ready, unacked: depth.messages_unacknowledged, delayed: depth.messages_delayed });

/**
 * @param {Depth} depth
 * @returns {[string, string][]}
 */
export const depthTiles = (depth) => [
  ["Ready", format.number(depth.messages_ready)],
  ["Unacked", format.number(depth.messages_unacknowledged)],
  ["Delayed", format.number(depth.messages_delayed)],
];

/** @param {Traffic} traffic */
export const trafficCharts = (traffic) =>
  h("div", { class: "columns" },
    chart("Message rates", [
      { name: "Published", line: traffic.rates((s) => s.publish) },
      { name: "Delivered", line: traffic.rates((s) => s.deliver_get) },
      { name: "Acked", line: traffic.rates((s) => s.ack) },
      { name: "Redelivered", line: traffic.rates((s) => s.redeliver) },
    ], format.rate),
    chart("Queued messages", [
      { name: "Ready", line: traffic.levels((s) => s.ready) },
      { name: "Unacked", line: traffic.levels((s) => s.unacked) },
      { name: "Delayed", line: traffic.levels((s) => s.delayed) },
    ], format.number));
