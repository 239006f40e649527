// What is shown before a login.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as signOn from "../lib/signon.js";
import { field, form, input } from "../ui/form.js";
import { brand, card, code, notice } from "../ui/parts.js";

/** Stays hidden unless the broker has a provider. */
function signOnCard() {
  const element = h("div", { hidden: true }, card("", form([], h("button", { class: "button primary" }, "Use single sign-on"), signOn.depart)));
  signOn.isOffered().then((offered) => (element.hidden = !offered));
  return element;
}

/**
 * @param {() => Promise<void>} enter runs after the login
 * @param {string} [why] the reason for being here again
 */
export const loginPage = (enter, why) =>
  h("main", { class: "login stack" },
    h("h1", { class: "brand" }, brand()),
    why && notice("warn", why),
    card("", form([
      field("User name", input("name", { required: true, autocomplete: "username" })),
      field("Password", input("password", { type: "password", required: true, autocomplete: "current-password" })),
    ], h("button", { class: "button primary" }, "Log in"), async ({ name, password }) => {
      await api.logIn(name, password);
      await enter();
    })),
    signOnCard(),
    h("p", {}, h("small", {}, "A new broker takes ", code("guest"), " / ", code("guest"), ", from its own machine.")));

/** @param {string} why the broker cannot serve, which names a cluster's nodes that are down */
export const outagePage = (why) =>
  h("main", { class: "outage stack" },
    h("h1", { class: "brand" }, brand()),
    notice("bad", why),
    h("p", {}, h("small", {}, "The console goes on by itself once the broker serves again.")));
