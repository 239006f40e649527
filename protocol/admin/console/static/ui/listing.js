// A live list that the broker searches, sorts and cuts into pages.
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { current, remember } from "../lib/route.js";
import { manyVhosts, session } from "../lib/session.js";
import { searchBox, select } from "./form.js";
import { live, refresh } from "./live.js";
import { card, empty } from "./parts.js";
import { table } from "./table.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {Named, Page} from "../lib/types.js" */

const PAGE_SIZE = 50;

/**
 * @template {Named} Row
 * @param {object} list
 * @param {string} list.noun
 * @param {(vhost?: string) => string[]} list.path
 * @param {(import("./table.js").Column<Row> | false)[]} list.columns
 * @param {import("../lib/route.js").Query} [list.query] what every request has
 * @param {(row: Row) => unknown} [list.key] what tells one row from another
 * @param {() => Content} list.none what to show if there is none at all
 */
export function listing({ noun, path, columns, none, query: fixed, key = (row) => [row.vhost, row.name] }) {
  /** @param {import("../lib/route.js").Query} changes */
  function change(changes) {
    remember({ page: undefined, ...changes });
    refresh();
  }

  const { query } = current();
  const search = searchBox("name", `Search ${noun}s`, {
    value: query.name,
    oninput: (/** @type {{target: HTMLInputElement}} */ event) => change({ name: event.target.value.trim() }),
  });
  const vhosts = select("vhost", [["", "All virtual hosts"], ...session.vhosts], query.vhost);
  vhosts.ariaLabel = "Virtual host";
  vhosts.onchange = () => change({ vhost: vhosts.value });

  async function load() {
    const { name, vhost, sort = "name", reverse, page: asked } = current().query;
    const page = Math.max(1, parseInt(asked) || 1);
    /** @type {Page<Row>} */
    const found = await api.get(path(vhost), { ...fixed, search: name, sort, sort_reverse: Boolean(reverse), page, page_size: PAGE_SIZE });
    if (!found.items.length && page > 1) {
      remember({ page: found.page_count });
      return load();
    }
    if (!found.total_count) return card("", none());
    if (!found.items.length) return card("", empty("search", `No ${noun} matches`, `None is found by "${name}".`));

    /** @type {(label: string, to: number) => Content} */
    const turn = (label, to) =>
      h("button", { class: "button quiet", disabled: to < 1 || to > found.page_count, onclick: () => change({ page: to }) }, label);
    return card("", [
      table(found.items, key, columns, {
        by: sort,
        reverse: Boolean(reverse),
        change: (by, backwards) => change({ sort: by, reverse: backwards }),
      }),
      h("footer", {},
        name && `${format.number(found.filtered_count)} of `, format.count(found.total_count, noun),
        found.page_count > 1 &&
          h("div", { class: "actions" }, turn("Previous", page - 1), `${page} / ${found.page_count}`, turn("Next", page + 1))),
    ]);
  }

  return [h("div", { class: "toolbar", role: "search" }, search, manyVhosts() && vhosts), live(load)];
}
