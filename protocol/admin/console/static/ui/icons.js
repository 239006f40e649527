// Line icons, each one path on a 20 by 20 grid.
import { svg } from "../lib/dom.js";

const RING = "M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 0 0 0-15";

const PATHS = {
  overview: "M2.5 10.5h3l2.5-6.5 4 12 2.5-5.5h3",
  queues: "M3 4.5h14v3H3zM3 11.5h14M3 15.5h14",
  exchanges: "M2.5 10h5l4-5.5H17M7.5 10l4 5.5H17M15 2.5l2 2-2 2M15 13.5l2 2-2 2",
  publish: "M17.5 2.5l-5 15-3.5-6.5-6.5-3.5zM17.5 2.5L9 11",
  connections: "M7 2.5v4M13 2.5v4M4.5 6.5h11V9a5.5 5.5 0 0 1-11 0zM10 14.5v3",
  bridges: "M2 13h16M5 4.5V16M15 4.5V16M5 6c2 5.5 8 5.5 10 0M10 10.2V13",
  transactions: "M3 7h14l-3.5-3.5M17 13H3l3.5 3.5",
  policies: "M3 6h7M14 6h3M3 14h3M10 14h7M12 4a2 2 0 1 0 0 4a2 2 0 0 0 0-4M8 12a2 2 0 1 0 0 4a2 2 0 0 0 0-4",
  users: "M10 3a3.2 3.2 0 1 0 0 6.4A3.2 3.2 0 0 0 10 3M3.5 17c.5-6 12.5-6 13 0",
  trace: "M8.5 3a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11M12.5 12.5L17 17M6 7h5M6 10h3",
  streams: "M2.5 7c2.5-3 5 3 7.5 0s5 3 7.5 0M2.5 13c2.5-3 5 3 7.5 0s5 3 7.5 0",
  subscriptions: "M5.5 3h9v14L10 13.5 5.5 17z",
  schedules: "M3.5 5h13v11.5h-13zM3.5 8.5h13M7 3v3.5M13 3v3.5",
  vhosts: "M3 3h6v6H3zM11 3h6v6h-6zM3 11h6v6H3zM11 11h6v6h-6z",
  audit: "M5 2.5h7l3.5 3.5v11.5H5zM8 9.5h4.5M8 13h4.5",
  ok: `${RING}M6.8 10.2l2.2 2.2 4.2-4.6`,
  problem: `${RING}M10 6v4.5M10 13.6v.1`,
  waiting: `${RING}M10 6v4l2.5 2`,
  search: "M9 3.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11M13 13l4 4",
  replay: "M3.5 3.5v4h4M3.8 7.5A6.7 6.7 0 1 1 3.6 12",
  theme: "M16.5 12A7 7 0 0 1 8 3.5a7 7 0 1 0 8.5 8.5",
  logout: "M8 3.5H4v13h4M8.5 10H17M14 7l3 3-3 3",
  menu: "M3 5.5h14M3 10h14M3 14.5h14",
  chevron: "M8 5.5l4.5 4.5L8 14.5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
