// Virtual hosts and their quotas.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { loadSession, may } from "../lib/session.js";
import { confirmChange } from "../ui/confirm.js";
import { ask, attempt } from "../ui/dialog.js";
import { checkbox, field, input, row, select } from "../ui/form.js";
import { live } from "../ui/live.js";
import { badge, button, card, empty, figure, heading, muted } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import {Vhost} from "../lib/types.js" */
/** @typedef {Record<string, number>} Limits */

const LIMITS = /** @type {const} */ ([
  { limit: "max-connections", usage: "connections", title: "Connections", spell: format.number },
  { limit: "max-queues", usage: "queues", title: "Queues", spell: format.number },
  { limit: "max-bytes", usage: "bytes", title: "Bytes", spell: format.bytes },
]);

/**
 * @param {string} name
 * @param {import("../ui/form.js").Values} v
 * @param {Limits} old follows what is saved
 */
async function saveLimits(name, v, old) {
  for (const { limit } of LIMITS) {
    if (v[limit] === String(old[limit] ?? "")) continue;
    const path = ["vhost-limits", name, limit];
    await (v[limit] ? api.put(path, { value: Number(v[limit]) }) : api.remove(path)).catch((error) => {
      throw new Error(`The virtual host is saved, but not its ${limit}: ${format.reason(error)}`);
    });
    if (v[limit]) old[limit] = Number(v[limit]);
    else delete old[limit];
  }
}

/**
 * @param {api.Versioned<Vhost>} [old]
 * @param {Limits} limits
 * @param {string} [version]
 */
const edit = (old, limits = {}, version = old?.version ?? api.NEW) => ask({
  title: old ? `Edit the virtual host ${old.value.name}` : "Add a virtual host",
  verb: "Save virtual host",
  body: [
    !old && field("Name", input("name", { required: true })),
    row(
      field("Description", input("description", { value: old?.value.description })),
      field("Default queue type", select("type", ["classic", "quorum"], old?.value.default_queue_type))),
    row(LIMITS.map(({ limit, title }) => field(`${title} at most`, input(limit, { type: "number", min: -1, placeholder: "No limit", value: limits[limit] })))),
    checkbox("tracing", "Trace messages: keep an hour of events for each queue", old?.value.tracing ?? false),
    checkbox("protected", "Protect it from deletion", old?.value.protected_from_deletion ?? false),
  ],
  async change(v) {
    const name = old?.value.name ?? v.name.trim();
    const body = { description: v.description, default_queue_type: v.type, tracing: "tracing" in v, protected_from_deletion: "protected" in v };
    await api.send({ method: "PUT", path: ["vhosts", name], body, version });
    await saveLimits(name, v, limits).finally(async () => {
      ({ version } = await api.read(["vhosts", name])); // for another try, if a limit was refused
      await loadSession();
    });
    return `Saved the virtual host ${name}.`;
  },
});

/** @param {string} name */
async function editPresent(name) {
  /** @type {api.Versioned<Vhost>} */
  const old = await api.read(["vhosts", name]);
  /** @type {{value: Limits}[]} */
  const [limits] = await api.get(["vhost-limits", name]);
  edit(old, limits?.value);
}

/** @param {string} name */
const remove = (name) => confirmChange({
  title: "Delete this virtual host?",
  verb: "Delete virtual host",
  danger: true,
  body: h("p", {}, h("b", {}, name), " will go with all that is in it."),
  request: () => ({ method: "DELETE", path: ["vhosts", name] }),
  done() {
    loadSession().catch(() => {}); // the page shows any failure
    return `Deleted the virtual host ${name}.`;
  },
});

/**
 * @param {number} used
 * @param {number | undefined} most
 * @param {(n: number) => string} spell
 */
const usageCell = (used, most = -1, spell) =>
  most < 0 ? spell(used) : used >= most ? badge(`${spell(used)} of ${spell(most)}`, "warn") : [spell(used), muted(` of ${spell(most)}`)];

/** @param {Vhost} v */
const nameCell = (v) => [
  h("span", { class: "chips" }, h("a", { href: href(["queues"], { vhost: v.name }) }, v.name), v.tracing && badge("Traced"), v.protected_from_deletion && badge("Protected")),
  v.description && h("small", {}, v.description),
];

async function load() {
  /** @type {[Vhost[], {vhost: string, value: Limits}[]]} */
  const [vhosts, quotas] = await Promise.all([api.get(["vhosts"]), api.get(["vhost-limits"])]);
  if (!vhosts.length) return card("", empty("vhosts", "No virtual hosts in view", "You have no permissions in any. An administrator can grant them."));
  const limits = new Map(quotas.map((q) => [q.vhost, q.value]));
  return card("", table(vhosts, (v) => v.name, [
    { title: "Name", cell: nameCell },
    { title: "Messages", numeric: true, cell: (v) => figure(v.messages) },
    ...LIMITS.map(({ limit, usage, title, spell }) =>
      ({ title, numeric: true, cell: (/** @type {Vhost} */ v) => usageCell(v.usage[usage], limits.get(v.name)?.[limit], spell) })),
    may("administrator") && {
      title: "",
      cell: (v) => [
        button("Edit", () => attempt(() => editPresent(v.name)), "quiet"),
        v.name !== "/" && !v.protected_from_deletion && button("Delete", () => remove(v.name), "quiet"),
      ],
    },
  ]));
}

export const vhostsPage = () => [
  heading("Virtual hosts", { about: "Each has its own queues, exchanges, permissions and quota.", actions: may("administrator") && button("Add virtual host", () => edit()) }),
  live(load),
];
