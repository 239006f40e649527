// Users, and through permissions.js what each may do.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { session } from "../lib/session.js";
import { confirmChange } from "../ui/confirm.js";
import { ask, attempt } from "../ui/dialog.js";
import { checkbox, field, input } from "../ui/form.js";
import { live } from "../ui/live.js";
import { badge, button, card, configured, heading, muted } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { permissionsCard } from "./permissions.js";

/** @import {Permission, User} from "../lib/types.js" */

const TAGS = new Map([
  ["management", "use the console and the API"],
  ["policymaker", "also set policies"],
  ["monitoring", "also see every virtual host and connection"],
  ["administrator", "everything, users and bridges too"],
]);

/**
 * @param {api.Versioned<User>} [present]
 * @param {number} [connections] how many it has open
 */
function edit(present, connections = 0) {
  const old = present?.value;
  const tags = [...new Set([...TAGS.keys(), ...(old?.tags ?? [])])];
  const closing = h("div", { hidden: true },
    checkbox("close", `Close its ${format.count(connections, "open connection")}, which would otherwise go on with the old password`, false));
  const password = input("password", { type: "password", required: !old, autocomplete: "new-password" });
  password.oninput = () => void (closing.hidden = !password.value);
  ask({
    title: old ? `Edit the user ${old.name}` : "Add a user",
    verb: "Save user",
    body: [
      !old && field("Name", input("name", { required: true })),
      field("Password", password, old && "Leave it empty to keep the present one."),
      connections > 0 && closing,
      h("fieldset", {}, h("legend", {}, "Tags ", muted("(a program needs none)")),
        tags.map((tag) => checkbox(`tag ${tag}`, TAGS.has(tag) ? `${tag}: ${TAGS.get(tag)}` : tag, old?.tags.includes(tag) ?? false))),
    ],
    async change(v) {
      const name = old?.name ?? v.name;
      const body = { password: v.password || undefined, tags: tags.filter((tag) => `tag ${tag}` in v) };
      await api.send({ method: "PUT", path: ["users", name], body, version: present?.version ?? api.NEW });
      if (!old) return `Added ${name}. Grant a permission to let it into a virtual host.`;
      if (!v.password || !("close" in v)) return "Saved the user.";
      if (name === session.name) await api.logIn(name, v.password); // the new password has ended this login
      await api.remove(connectionsOf(name));
      return "Saved the user, and closed its connections.";
    },
  });
}

/** @param {string} name */
const connectionsOf = (name) => ["connections", "username", name];

/** @param {string} name */
async function editPresent(name) {
  /** @type {[api.Versioned<User>, unknown[]]} */
  const [user, connections] = await Promise.all([api.read(["users", name]), api.get(connectionsOf(name), { columns: "name" })]);
  edit(user, connections.length);
}

/** @param {User} user */
const remove = ({ name }) => confirmChange({
  title: "Delete this user?",
  verb: "Delete user",
  danger: true,
  body: h("p", {}, h("b", {}, name), " can then no longer log in."),
  request: () => ({ method: "DELETE", path: ["users", name] }),
  done: () => `Deleted the user ${name}.`,
});

/** @param {User} u */
const login = (u) => `${u.has_password ? "Password" : "Certificate only"}${u.loopback_only ? ", from loopback only" : ""}`;

async function load() {
  /** @type {[User[], Permission[]]} */
  const [users, permissions] = await Promise.all([api.get(["users"]), api.get(["permissions"])]);
  return [
    card("", table(users, (u) => u.name, [
      { title: "Name", cell: (u) => [u.name, u.name === session.name && muted(" (you)")] },
      { title: "Tags", cell: (u) => h("span", { class: "chips" }, u.tags.map((tag) => badge(tag))) },
      { title: "Login", cell: login },
      { title: "", cell: (u) => (u.configured ? configured() : [button("Edit", () => attempt(() => editPresent(u.name)), "quiet"), button("Delete", () => remove(u), "quiet")]) },
    ])),
    permissionsCard(permissions, users),
  ];
}

export const usersPage = () => [heading("Users", { actions: button("Add user", () => edit()) }), live(load)];
