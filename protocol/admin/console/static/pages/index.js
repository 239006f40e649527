// Every section of the console, in the groups and order of the menu.
import { may, vhostsWith } from "../lib/session.js";
import { auditPage } from "./audit.js";
import { bridgesPage } from "./bridges.js";
import { connectionPage, connectionsPage } from "./connections.js";
import { exchangePage, exchangesPage } from "./exchanges.js";
import { overviewPage } from "./overview.js";
import { policiesPage } from "./policies.js";
import { publishPage } from "./publish.js";
import { queuePage } from "./queue.js";
import { queuesPage } from "./queues.js";
import { schedulesPage } from "./schedules.js";
import { streamsPage } from "./streams.js";
import { subscriptionsPage } from "./subscriptions.js";
import { tracePage } from "./trace.js";
import { transactionsPage } from "./transactions.js";
import { usersPage } from "./users.js";
import { vhostsPage } from "./vhosts.js";

/**
 * @typedef {object} Section
 * @property {import("../ui/icons.js").IconName} id the start of its address, and its icon
 * @property {string} title
 * @property {Record<number, (...names: string[]) => import("../lib/dom.js").Content>} pages by how many names follow the id
 * @property {() => boolean} [offered] if this is false the menu leaves it out
 */

const administers = () => may("administrator");
const reads = () => vhostsWith("read").length > 0;

/** @type {Section[][]} */
export const sections = [
  [
    { id: "overview", title: "Overview", pages: { 0: overviewPage } },
    { id: "trace", title: "Find a message", pages: { 0: tracePage }, offered: reads },
    { id: "publish", title: "Publish", pages: { 0: publishPage }, offered: () => vhostsWith("write").length > 0 },
  ],
  [
    { id: "queues", title: "Queues", pages: { 0: queuesPage, 2: queuePage } },
    { id: "streams", title: "Streams", pages: { 0: streamsPage } },
    { id: "subscriptions", title: "Subscriptions", pages: { 0: subscriptionsPage } },
    { id: "schedules", title: "Schedules", pages: { 0: schedulesPage }, offered: reads },
    { id: "exchanges", title: "Exchanges", pages: { 0: exchangesPage, 2: exchangePage } },
  ],
  [
    { id: "connections", title: "Connections", pages: { 0: connectionsPage, 1: connectionPage } },
    { id: "bridges", title: "Bridges", pages: { 0: bridgesPage }, offered: administers },
    { id: "transactions", title: "Transactions", pages: { 0: transactionsPage } },
  ],
  [
    { id: "policies", title: "Policies", pages: { 0: policiesPage } },
    { id: "vhosts", title: "Virtual hosts", pages: { 0: vhostsPage } },
    { id: "users", title: "Users", pages: { 0: usersPage }, offered: administers },
    { id: "audit", title: "Audit trail", pages: { 0: auditPage }, offered: administers },
  ],
];
