// Forms and their fields.
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { manyVhosts, session } from "../lib/session.js";
import { icon } from "./icons.js";
import { notice } from "./parts.js";

/** @import {Attributes, Content} from "../lib/dom.js" */
/** @typedef {Record<string, string>} Values the fields by name; a box that is not ticked is absent */

const PLAIN = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
let hints = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Content} [hint]
 */
export function field(label, control, hint) {
  const id = `hint-${++hints}`;
  if (hint) control.setAttribute("aria-describedby", id);
  return h("div", { class: "field" }, h("label", {}, h("span", {}, label), control), hint && h("small", { id }, hint));
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export const input = (name, attributes) => h("input", { name, ...PLAIN, ...attributes });

/**
 * @param {string} name
 * @param {string} value
 * @param {Attributes} [attributes]
 */
export const textarea = (name, value, attributes) =>
  Object.assign(h("textarea", { name, rows: 3, ...PLAIN, ...attributes }), { value });

/**
 * @param {string} name
 * @param {(string | [value: string, label: string])[]} choices
 * @param {string} [chosen]
 */
export const select = (name, choices, chosen) =>
  h("select", { name }, choices.map((choice) => {
    const [value, label] = typeof choice === "string" ? [choice, choice] : choice;
    return h("option", { value, selected: value === chosen }, label);
  }));

/**
 * @param {string} name
 * @param {string} label
 * @param {boolean} checked
 */
export const checkbox = (name, label, checked) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", name, checked }), label);

/** @param {Content[]} fields */
export const row = (...fields) => h("div", { class: "row" }, fields);

/**
 * Keeps a number as it was typed: 10.0 is a double, and 10 is a long.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
const asTyped = (_key, value, context) => (typeof value === "number" && context?.source ? Reflect.get(JSON, "rawJSON")(context.source) : value);

/**
 * Reads a field that holds a JSON object, or nothing.
 * @param {string} label
 * @param {string} text
 * @returns {Record<string, unknown>}
 */
export function jsonObject(label, text) {
  let value;
  try {
    value = JSON.parse(text.trim() || "{}", asTyped);
  } catch (error) {
    throw new Error(`${label}: this is not JSON. ${format.reason(error)}`);
  }
  if (!/^(\{|$)/.test(text.trim())) {
    throw new Error(`${label}: write an object, such as {"name": "value"}.`);
  }
  return value;
}

/**
 * @param {HTMLFormElement} element
 * @returns {Values}
 */
export const valuesOf = (element) => Object.fromEntries([...new FormData(element)].map(([name, v]) => [name, String(v)]));

/**
 * A form that runs submit once at a time, and shows what it throws.
 * @param {Content} fields
 * @param {Content} buttons
 * @param {(values: Values) => Promise<unknown>} submit
 */
export function form(fields, buttons, submit) {
  const problem = h("div", { class: "slot" });
  const element = h("form", { class: "form", onsubmit }, fields, problem, h("div", { class: "actions" }, buttons));

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    show(problem);
    try {
      await submit(valuesOf(element));
    } catch (error) {
      show(problem, notice("bad", format.reason(error)));
      problem.scrollIntoView({ block: "nearest" });
    } finally {
      element.ariaBusy = null;
    }
  }
  return element;
}

/**
 * The field "vhost", which is hidden where there is no choice.
 * @param {string} [chosen]
 * @param {string[]} [choices]
 */
export const vhostField = (chosen, choices = session.vhosts) =>
  manyVhosts()
    ? field("Virtual host", select("vhost", choices, chosen ?? "/"))
    : input("vhost", { type: "hidden", value: chosen ?? choices[0] });

/**
 * @param {string} name
 * @param {string} label
 * @param {Attributes} attributes
 */
export const searchBox = (name, label, attributes) =>
  h("div", { class: "search" }, icon("search"), input(name, { type: "search", "aria-label": label, placeholder: label, ...attributes }));
