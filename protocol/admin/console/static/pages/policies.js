// Policies: settings for every queue whose name matches.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { may, rightsIn, session } from "../lib/session.js";
import { confirmChange } from "../ui/confirm.js";
import { attempt } from "../ui/dialog.js";
import { field, input, jsonObject, row, select, textarea, vhostField } from "../ui/form.js";
import { live } from "../ui/live.js";
import { button, card, code, configured, empty, heading, pairs } from "../ui/parts.js";
import { table, vhostColumn } from "../ui/table.js";

/** @import {Policy} from "../lib/types.js" */

const EXAMPLE = { "max-deliveries": 5, "redelivery-delay": "15s", "error-queue": true };

/** The vhosts in which the user may set policies. */
const ownVhosts = () => (may("administrator") ? session.vhosts : may("policymaker") ? session.rights.map((r) => r.vhost) : []);

/** @param {Policy} p */
const mayEdit = (p) => ownVhosts().includes(p.vhost) && (may("administrator") || p.author === session.name || rightsIn(p.vhost)?.configure_all);

/** @param {api.Versioned<Policy>} [present] */
function edit(present) {
  const old = present?.value;
  const kinds = new Set(["queues", "streams", "exchanges", "all", old?.["apply-to"] ?? "queues"]);
  confirmChange({
    title: old ? `Edit the policy ${old.name}` : "Add a policy",
    verb: "Save policy",
    body: [
      !old && row(field("Name", input("name", { required: true })), vhostField(undefined, ownVhosts())),
      field("Pattern", input("pattern", { class: "mono", required: !old, value: old?.pattern, placeholder: "^orders\\." }),
        "A regular expression. The policy acts at once on every name that matches."),
      row(
        field("Applies to", select("kind", [...kinds], old?.["apply-to"])),
        field("Priority", input("priority", { type: "number", value: old?.priority ?? 0 }))),
      field("Definition", textarea("definition", JSON.stringify(old?.definition ?? EXAMPLE, null, 2), { rows: 5, required: true }),
        'JSON: queue settings without their "x-".'),
    ],
    request: (v) => ({
      method: "PUT",
      path: ["policies", old?.vhost ?? v.vhost, old?.name ?? v.name.trim()],
      body: { pattern: v.pattern, "apply-to": v.kind, priority: Number(v.priority), definition: jsonObject("Definition", v.definition) },
      version: present?.version ?? api.NEW,
    }),
    done: () => "Saved the policy.",
  });
}

/** @param {Policy} p */
const remove = (p) => confirmChange({
  title: "Delete this policy?",
  verb: "Delete policy",
  danger: true,
  body: h("p", {}, "What matches ", code(p.pattern), " loses the settings of ", h("b", {}, p.name), " at once."),
  request: () => ({ method: "DELETE", path: ["policies", p.vhost, p.name] }),
  done: () => `Deleted the policy ${p.name}.`,
});

/** @param {Policy} p */
const buttons = (p) => [
  button("Edit", () => attempt(async () => edit(await api.read(["policies", p.vhost, p.name]))), "quiet"),
  button("Delete", () => remove(p), "quiet"),
];

async function load() {
  /** @type {Policy[]} */
  const policies = await api.get(["policies"]);
  if (!policies.length) {
    return card("", empty("policies", "No policies", "A policy gives queues retries, an error queue or a length limit, with no change to the programs that use them."));
  }
  return card("", table(policies, (p) => [p.vhost, p.name], [
    { title: "Name", cell: (p) => [p.name, h("small", {}, `Applies to ${p["apply-to"]}`)] },
    vhostColumn(),
    { title: "Pattern", cell: (p) => code(p.pattern) },
    { title: "Definition", cell: (p) => pairs(p.definition) },
    { title: "Priority", numeric: true, cell: (p) => p.priority },
    may("policymaker") && { title: "", cell: (p) => (p.configured ? configured() : mayEdit(p) && buttons(p)) },
  ]));
}

export const policiesPage = () => [
  heading("Policies", {
    about: "Of the policies that match a name, the one with the highest priority applies.",
    actions: ownVhosts().length > 0 && button("Add policy", () => edit()),
  }),
  live(load),
];
