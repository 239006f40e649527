// The frame round the pages: the navigation, and which page is in view.
import * as api from "./lib/api.js";
import { h, patch, show, visible } from "./lib/dom.js";
import { current, href } from "./lib/route.js";
import { forgetAll } from "./lib/saved.js";
import { loadSession, session } from "./lib/session.js";
import { toggleTheme } from "./lib/theme.js";
import { sections } from "./pages/index.js";
import { closeDialog, toasts } from "./ui/dialog.js";
import { icon } from "./ui/icons.js";
import { brand, card, empty, heading } from "./ui/parts.js";

/** @param {string} open the section in view */
const links = (open) =>
  sections.map((group) => h("ul", {}, group.filter((s) => s.offered?.() ?? true).map((s) =>
    h("li", {}, h("a", { href: href([s.id]), "aria-current": s.id === open && "page" }, icon(s.id), s.title)))));

/**
 * @param {import("./ui/icons.js").IconName} picture
 * @param {string} label
 * @param {() => unknown} onclick
 */
const iconButton = (picture, label, onclick) =>
  h("button", { class: "button quiet", title: label, "aria-label": label, onclick }, icon(picture));

const section = () => current().path[0] || "overview";

const noSuchPage = () => [heading("No such page"), card("", empty("search", "Nothing is at this address", "Choose a page from the menu."))];

async function logOut() {
  await api.logOut();
  forgetAll();
  location.reload(); // leaves nothing of this user's in memory
}

export function openShell() {
  const nav = h("nav", { "aria-label": "Pages" });
  const main = h("main", { class: "stack", tabindex: -1 });
  const menu = iconButton("menu", "Menu", () => (menu.ariaExpanded = String(menu.ariaExpanded !== "true")));
  menu.classList.add("menu");

  function showPage() {
    const [id, names] = [section(), current().path.slice(1)];
    const page = sections.flat().find((s) => s.id === id)?.pages[names.length] ?? noSuchPage;
    menu.ariaExpanded = "false";
    closeDialog();
    patch(nav, links(id));
    show(main, page(...names));
    document.title = visible(`${main.querySelector("h1")?.textContent} · Cairn`);
  }

  show(document.body, h("div", { class: "shell" },
    h("button", { class: "button skip", onclick: () => main.focus() }, "Skip to the page"),
    h("aside", { class: "sidebar" },
      h("header", {}, h("a", { class: "brand", href: href(["overview"]) }, brand()), menu),
      nav,
      h("footer", {}, h("span", {}, session.name), iconButton("theme", "Switch between light and dark", toggleTheme), iconButton("logout", "Log out", logOut))),
    main), toasts);
  showPage();

  window.onhashchange = () => {
    showPage();
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
    loadSession().then(() => patch(nav, links(section())), () => {}); // for new vhosts and rights; the page itself shows any failure
  };
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("main .search input");
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select, dialog *");
  if (event.key !== "/" || typing || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});
