// What each user may do in each vhost.
import * as api from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { loadSession } from "../lib/session.js";
import { confirmChange } from "../ui/confirm.js";
import { ask } from "../ui/dialog.js";
import { field, input, row, select, valuesOf, vhostField } from "../ui/form.js";
import { button, card, code, configured, empty, muted, notice } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import {Permission, User} from "../lib/types.js" */

const RIGHTS = /** @type {const} */ ([["configure", "Configure"], ["write", "Write"], ["read", "Read"]]);

/**
 * @param {User[]} users
 * @param {Permission} [chosen] else the form asks whose it is
 */
function grant(users, chosen) {
  const rights = h("div", { class: "stack" });
  /** @type {Promise<string | undefined>} the version of what the fields started from */
  let version;

  /** @type {Partial<Permission>} what has been typed, which outlasts the choice of another user */
  const typed = {};
  rights.oninput = ({ target }) => void (target instanceof HTMLInputElement && Reflect.set(typed, target.name, target.value));

  /** @param {import("../ui/form.js").Values} v */
  const path = (v) => ["permissions", chosen?.vhost ?? v.vhost, chosen?.user ?? v.user];

  /** Fills the fields with what the chosen user has now. */
  function start() {
    show(rights, muted("Looking…"));
    const mine = (version = api.read(path(valuesOf(form))).catch((error) => (error.status === 404 ? undefined : Promise.reject(error))).then(
      (/** @type {api.Versioned<Permission> | undefined} */ old) => {
        if (mine === version) show(rights, rightFields(old?.value, typed, !chosen));
        return old?.version ?? api.NEW;
      },
      (error) => void show(rights, notice("bad", format.reason(error)))));
  }

  const { form } = ask({
    title: chosen ? `Edit what ${chosen.user} may do in ${chosen.vhost}` : "Grant a permission",
    verb: "Save permission",
    body: [!chosen && row(field("User", select("user", users.map((u) => u.name))), vhostField()), rights],
    async change(v) {
      const { configure, write, read } = v;
      if (read === undefined) throw new Error("Nothing is saved: the present permission has not loaded.");
      await api.send({ method: "PUT", path: path(v), body: { configure, write, read }, version: await version });
      await loadSession();
      return "Saved the permission.";
    },
  });
  form.onchange = (event) => event.target instanceof HTMLSelectElement && start();
  start();
}

/**
 * @param {Permission | undefined} old
 * @param {Partial<Permission>} typed
 * @param {boolean} unexpected the user has set out to add one
 */
const rightFields = (old, typed, unexpected) => [
  old && unexpected && notice("warn", `${old.user} has this permission in ${old.vhost} already. Saving replaces it.`),
  row(RIGHTS.map(([right, label]) => field(label, input(right, { class: "mono", value: old?.[right] ?? typed[right] ?? ".*" })))),
  h("small", { class: "muted" }, "Each is a regular expression for the names of queues and exchanges. An empty one allows none. ",
    old && "A connection that consumes a queue which it may then no longer read is closed."),
];

/** @param {Permission} p */
const revoke = (p) => confirmChange({
  title: "Revoke this permission?",
  verb: "Revoke",
  danger: true,
  body: h("p", {}, h("b", {}, p.user), " can then no longer use the virtual host ", h("b", {}, p.vhost), "."),
  request: () => ({ method: "DELETE", path: ["permissions", p.vhost, p.user] }),
  done: () => "Revoked the permission.",
});

/**
 * @param {Permission[]} permissions
 * @param {User[]} users
 */
export const permissionsCard = (permissions, users) =>
  card("Permissions", permissions.length
    ? table(permissions, (p) => [p.vhost, p.user], [
      { title: "User", cell: (p) => p.user },
      { title: "Virtual host", cell: (p) => p.vhost },
      ...RIGHTS.map(([right, title]) => ({ title, cell: (/** @type {Permission} */ p) => (p[right] ? code(p[right]) : muted("Nothing")) })),
      { title: "", cell: (p) => (p.configured ? configured() : [button("Edit", () => grant(users, p), "quiet"), button("Revoke", () => revoke(p), "quiet")]) },
    ])
    : empty("users", "No permissions", "No user can connect until one is granted."),
  button("Grant permission", () => grant(users)));
