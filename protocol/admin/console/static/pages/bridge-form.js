// The form that adds a bridge or edits one.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { confirmChange } from "../ui/confirm.js";
import { ask } from "../ui/dialog.js";
import { checkbox, field, input, jsonObject, row, select, textarea } from "../ui/form.js";

/** @import {Bridge, BridgeEnd} from "../lib/types.js" */
/** @import {Values} from "../ui/form.js" */
/** @typedef {"source" | "target"} Side */

const LABELS = { source: "Source", target: "Target" };

/**
 * Takes the login out of a URL, whose password the broker has masked.
 * @param {string} [url]
 */
function parts(url = "") {
  const [, scheme = "", user = "", password, rest = url] = /^(\w+:\/\/)([^:@/]*)(:[^@/]*)?@(.*)$/.exec(url) ?? [];
  return { address: scheme + rest, user: decodeURIComponent(user), hasPassword: Boolean(password) };
}

/**
 * @param {Side} side
 * @param {BridgeEnd} [end]
 */
function endFields(side, end) {
  const label = LABELS[side];
  const { address, user, hasPassword } = parts(end?.url);
  const login = [
    field(`${label} user`, input(`${side}_user`, { value: user })),
    field(`${label} password`, input(`${side}_password`, { type: "password", autocomplete: "new-password", placeholder: hasPassword && "As it is" })),
  ];

  /**
   * Moves a login that is pasted with its URL to the fields for it, which hide the password.
   * @param {{target: HTMLInputElement}} event
   */
  function oninput({ target }) {
    const [, scheme, name, password = "", rest] = /^\s*(\w+:\/\/)([^:@/]*)(?::(.*))?@([^@]*)$/.exec(target.value) ?? [];
    if (!scheme) return;
    const decoded = new URLSearchParams(`name=${name}&password=${password.replaceAll("&", "%26").replaceAll("+", "%2B")}`);
    target.value = scheme + rest;
    [decoded.get("name"), decoded.get("password")].forEach((value, i) => Object.assign(login[i].querySelector("input") ?? {}, { value }));
  }

  return [
    row(
      field(label, input(side, { required: true, placeholder: "/queue/orders", value: end?.destination })),
      field(`${label} broker`, input(`${side}_address`, { placeholder: "None: this broker", value: address, oninput }))),
    row(login),
  ];
}

/**
 * @param {Side} side
 * @param {Values} v
 * @param {string} [old] the URL as the broker shows it
 */
function urlOf(side, v, old) {
  const [address, user, password] = [v[`${side}_address`].trim(), v[`${side}_user`], v[`${side}_password`]];
  const was = parts(old);
  if (!address) return undefined;
  if (!password && address === was.address && user === was.user) return old; // the broker keeps its password
  if (!password && user && was.hasPassword) throw new Error(`Type the ${side}'s password again, since its broker or its user has changed.`);
  const login = user || password ? `${encodeURIComponent(user)}${password && `:${encodeURIComponent(password)}`}@` : "";
  return address.replace("://", () => `://${login}`);
}

/**
 * The settings that have no field of their own.
 * @param {Bridge["definition"]} definition
 */
function otherSettings(definition) {
  const { name: _name, qos: _qos, started: _started, source, target, ...others } = definition ?? {};
  for (const [side, end] of Object.entries({ source, target })) {
    const { url: _url, destination: _destination, "keep-key": _keepKey, ...rest } = end ?? {};
    if (Object.keys(rest).length) others[side] = rest;
  }
  return Object.keys(others).length ? JSON.stringify(others, null, 1) : "";
}

/** @param {Bridge} [old] */
const fields = (old) => [
  row(
    !old && field("Name", input("name", { required: true })),
    field("Guarantee", select("qos", ["exactly-once", "duplicate-okay", "at-most-once"], old?.requested_qos))),
  endFields("source", old?.source),
  endFields("target", old?.target),
  h("small", { class: "muted" }, "A broker is like amqp://host:5672/vhost, with amqp, amqps, stomp, stomps, or for OpenWire tcp or ssl."),
  checkbox("keep_key", "To an exchange or topic, keep each message's routing key", old?.target["keep-key"] ?? false),
  field("Other settings", textarea("more", otherSettings(old?.definition), { rows: 2, placeholder: `{"selector": "region = 'eu'", "batch-size": 100}` }),
    "JSON, with the keys of a [[bridge]] entry."),
];

/**
 * @param {Values} v
 * @param {Bridge} [old]
 */
function definitionOf(v, old) {
  const more = jsonObject("Other settings", v.more);
  /** @param {Side} side */
  const end = (side) => Object.assign({ destination: v[side], url: urlOf(side, v, old?.[side].url) }, more[side]);
  return { qos: v.qos, started: old?.started, ...more, source: end("source"), target: { "keep-key": "keep_key" in v || undefined, ...end("target") } };
}

export const addBridge = () => ask({
  title: "Add a bridge",
  verb: "Add bridge",
  body: fields(),
  async change(v) {
    await api.create(["bridges", v.name.trim()], definitionOf(v));
    return "Added the bridge.";
  },
});

/** @param {string} name */
export async function editBridge(name) {
  /** @type {api.Versioned<Bridge>} */
  const { value: old, version } = await api.read(["bridges", name]);
  confirmChange({
    title: `Edit the bridge ${name}`,
    verb: "Save bridge",
    body: fields(old),
    request: (v) => ({ method: "PUT", path: ["bridges", name], body: definitionOf(v, old), version }),
    done: () => "Saved the bridge.",
  });
}
