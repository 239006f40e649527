// The audit trail: who did what, newest first. The list holds still while it is read.
import * as api from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { current, remember } from "../lib/route.js";
import { input, valuesOf } from "../ui/form.js";
import { failure } from "../ui/live.js";
import { badge, button, card, code, empty, heading, inVhost, muted, notice } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import {AuditEntry} from "../lib/types.js" */

const PAGE_SIZE = 50;
const FILTERS = { user: "User", action: "Action, such as purge", name: "Name", vhost: "Virtual host" };

/** @type {import("../ui/table.js").Column<AuditEntry>[]} */
const COLUMNS = [
  { title: "When", cell: (e) => [format.time(e.at), e.times > 1 && h("small", {}, `${format.number(e.times)} times until ${format.time(e.last_at)}`)] },
  { title: "Who", cell: (e) => [e.user || muted(e.from ? "Unknown" : "The broker"), e.from && h("small", { class: "whole" }, `${e.protocol} ${e.from}`)] },
  { title: "Action", cell: (e) => h("span", { class: "chips whole" }, code(e.action), e.unfinished && badge("Unfinished", "warn")) },
  { title: "On", cell: (e) => [e.name, inVhost(e.vhost || undefined), e.detail && h("small", {}, e.detail)] },
  { title: "Count", numeric: true, cell: (e) => e.count > 0 && format.number(e.count) },
];

export function auditPage() {
  const { query } = current();
  const results = h("div", { class: "stack" });
  const filters = h("form", { class: "toolbar filters", role: "search", onsubmit },
    Object.entries(FILTERS).map(([name, label]) => input(name, { value: query[name], placeholder: label, "aria-label": label })),
    h("button", { class: "button" }, "Find"));
  let turn = 0;

  /**
   * @param {import("../ui/form.js").Values} wanted
   * @param {AuditEntry[]} earlier those that are shown already
   * @param {string} [after]
   */
  async function load(wanted, earlier = [], after) {
    const mine = ++turn;
    try {
      /** @type {{entries: AuditEntry[], next: string, log_only?: boolean}} */
      const page = await api.get(["audit"], { ...wanted, limit: PAGE_SIZE, after });
      const entries = [...earlier, ...page.entries];
      if (mine !== turn) return;
      show(results,
        page.log_only && notice("warn", "Until every node of the cluster is upgraded, entries go only to the leader's log."),
        card("", entries.length
          ? [table(entries, (e) => e.id, COLUMNS), page.next && h("footer", {}, `The newest ${format.number(entries.length)}`, button("Show more", () => load(wanted, entries, page.next), "quiet"))]
          : empty("audit", "No entries", "The trail has what destroys or reveals something, changes of access, and refusals. A filter must match exactly.")));
    } catch (error) {
      if (mine === turn) show(results, failure(error));
    }
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    remember(valuesOf(filters));
    load(valuesOf(filters));
  }

  load(valuesOf(filters));
  return [heading("Audit trail"), filters, results];
}
