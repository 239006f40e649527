// The small pieces that every page is laid out with.
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { icon } from "./icons.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {IconName} from "./icons.js" */
/** @typedef {"plain" | "good" | "warn" | "bad"} Tone */

/**
 * @param {string} title
 * @param {{about?: Content, actions?: Content, parent?: Content}} [more]
 */
export const heading = (title, { about, actions, parent } = {}) =>
  h("header", { class: "heading" },
    h("div", {}, parent && h("p", { class: "parent" }, parent), h("h1", {}, title), about && h("p", { class: "about" }, about)),
    h("div", { class: "actions" }, actions));

/**
 * @param {string} title
 * @param {Content} body
 * @param {Content} [actions]
 */
export const card = (title, body, actions) =>
  h("section", { class: "card", "aria-label": title || null },
    title && h("header", {}, h("h2", {}, title), h("div", { class: "actions" }, actions)),
    body);

/**
 * @param {Content} label
 * @param {() => unknown} onclick
 * @param {"" | "primary" | "danger" | "quiet"} [kind]
 */
export const button = (label, onclick, kind = "") => h("button", { type: "button", class: `button ${kind}`, onclick }, label);

/**
 * @param {Content} label
 * @param {string} address
 */
export const linkButton = (label, address) => h("a", { class: "button", href: address }, label);

/**
 * @param {Content} text
 * @param {Tone} [tone]
 */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/** @param {Content[]} content */
export const muted = (...content) => h("span", { class: "muted" }, content);

/** @param {Content[]} content */
export const code = (...content) => h("code", {}, content);

/**
 * A count, which steps back when it is zero.
 * @param {number} n
 */
export const figure = (n) => (n ? format.number(n) : muted("0"));

/**
 * Messages per second, which step back when they are zero.
 * @param {{rate: number}} details
 */
export const rate = (details) => (details.rate ? format.rate(details.rate) : muted("0/s"));

/**
 * What content gives, once it has.
 * @param {string} className
 * @param {Promise<Content>} content
 */
export function later(className, content) {
  const element = h("div", { class: className });
  content.then((c) => show(element, c));
  return element;
}

/**
 * @param {Tone} tone
 * @param {Content[]} content
 */
export const notice = (tone, ...content) =>
  h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null },
    icon(tone === "good" ? "ok" : "problem"), h("div", {}, content));

/**
 * What stands in for a list with nothing in it.
 * @param {IconName} picture
 * @param {string} title
 * @param {Content[]} advice
 */
export const empty = (picture, title, ...advice) =>
  h("div", { class: "empty" }, icon(picture), h("h3", {}, title), h("p", {}, advice));

/** @param {[label: string, value: string][]} items */
export const tiles = (items) =>
  h("dl", { class: "tiles" }, items.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))));

/**
 * Names and their values, without those that have none.
 * @param {[name: string, value: Content][]} items
 */
export const facts = (items) =>
  h("dl", { class: "facts" }, items
    .filter(([, value]) => value != null && value !== false && value !== "")
    .map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/**
 * A table of arguments, in a line.
 * @param {Record<string, unknown> | null | undefined} table
 */
export const pairs = (table) =>
  h("span", { class: "chips" }, Object.entries(table ?? {}).map(([name, v]) => code(muted(name, " "), format.value(v))));

/**
 * @param {string} vhost
 * @param {string} name
 */
export const queueLink = (vhost, name) => h("a", { href: href(["queues", vhost, name]) }, name);

/**
 * @param {string} vhost
 * @param {string} name
 */
export const exchangeLink = (vhost, name) => h("a", { href: href(["exchanges", vhost, name]) }, name || "(default)");

/** @param {string} name */
export const connectionLink = (name) => h("a", { href: href(["connections", name]) }, name);

/**
 * What follows a name that is not in the default vhost.
 * @param {string} [vhost]
 */
export const inVhost = (vhost = "/") => vhost !== "/" && muted(` in ${vhost}`);

/**
 * The link above a heading, to the list that the thing is in.
 * @param {string} section
 * @param {string} title
 * @param {string} [vhost]
 */
export const parentLink = (section, title, vhost) => [h("a", { href: href([section]) }, title), inVhost(vhost)];

/** Stands in for the buttons of something that only the configuration file can change. */
export const configured = () => h("span", { title: "Only the configuration can change this." }, badge("Configured"));

export const brand = () => [h("img", { src: "console/logo.svg", alt: "", width: 26, height: 26 }), "Cairn"];
