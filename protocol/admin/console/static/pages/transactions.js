// Prepared transactions, and settling one whose coordinator is gone.
import * as api from "../lib/api.js";
import { PATIENCE_MS } from "../lib/diagnose.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { rightsIn } from "../lib/session.js";
import { confirmChange } from "../ui/confirm.js";
import { live } from "../ui/live.js";
import { badge, button, card, code, empty, figure, heading, notice } from "../ui/parts.js";
import { table, vhostColumn } from "../ui/table.js";

/** @import {Prepared, Preview} from "../lib/types.js" */

const OUTCOMES = { commit: ["Commit", "Committed"], rollback: ["Roll back", "Rolled back"] };

/** @param {Preview} preview */
const heldMessages = ({ messages = [] }) => messages.length > 0 &&
  h("details", { open: messages.length <= 3 },
    h("summary", {}, `${messages.length < 50 ? "Its" : "The first of its"} messages`),
    h("ul", { class: "held" }, messages.map((m) => h("li", {}, code(m.id), h("small", {}, `${m.sent ? "Sent" : "Received"}, and will ${m.will}`)))));

/**
 * @param {Prepared} tx
 * @param {keyof typeof OUTCOMES} outcome
 */
function settle(tx, outcome) {
  const [verb, did] = OUTCOMES[outcome];
  confirmChange({
    title: `${verb} this transaction?`,
    verb,
    danger: true,
    body: [
      notice("warn", "Do as its coordinator decided. Otherwise the broker and the other participants will disagree for good."),
      h("p", {}, code(tx.xid)),
    ],
    request: () => ({ method: "POST", path: ["xa", tx.xid, outcome], query: { vhost: tx.vhost } }),
    more: heldMessages,
    done: () => `${did} ${tx.xid}.`,
  });
}

async function load() {
  /** @type {Prepared[]} */
  const prepared = await api.get(["xa"]);
  if (!prepared.length) {
    return card("", empty("ok", "No transaction is in doubt", "An XA transaction shows here from its prepare until its coordinator commits it or rolls it back."));
  }
  return card("", table(prepared, (tx) => [tx.vhost, tx.xid], [
    { title: "Xid", cell: (tx) => h("span", { class: "chips" }, tx.xid, tx.age >= PATIENCE_MS && badge("In doubt", "warn")) },
    vhostColumn(),
    { title: "User", cell: (tx) => tx.user },
    { title: "Sends", numeric: true, cell: (tx) => figure(tx.sends) },
    { title: "Acks", numeric: true, cell: (tx) => figure(tx.acks) },
    { title: "Waiting", numeric: true, cell: (tx) => format.age(tx.age) },
    { title: "", cell: (tx) => rightsIn(tx.vhost) && [button("Commit", () => settle(tx, "commit"), "quiet"), button("Roll back", () => settle(tx, "rollback"), "quiet")] },
  ]));
}

export const transactionsPage = () => [
  heading("Prepared transactions", { about: "Each holds its messages until it is committed or rolled back." }),
  live(load),
];
