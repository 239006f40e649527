// A queue's messages. The list holds still while it is read: once it has a message,
// it changes only when the user asks.
import * as api from "../lib/api.js";
import { h, patch, show, visible } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { current, remember } from "../lib/route.js";
import { equals } from "../lib/selector.js";
import { searchBox } from "../ui/form.js";
import { icon } from "../ui/icons.js";
import { INTERVAL_MS } from "../ui/live.js";
import { button, card, empty, muted } from "../ui/parts.js";
import { messageRow } from "./message.js";
import { confirmDelete, confirmDeliverNow, confirmReplay } from "./replay.js";

/** @import {Failures, Message, Messages, Named} from "../lib/types.js" */

const PAGE_SIZE = 25;
const BODY_BYTES = 64 * 1024;
const FIRST_CAUSES = 6;

/**
 * A button for each error in the queue, the commonest first, which selects its messages.
 * @param {Named} queue
 * @param {(selector: string) => void} choose
 */
function causes({ vhost, name }, choose) {
  const element = h("div", { class: "causes actions slot" });

  /**
   * @param {Failures} failures
   * @param {number} most
   */
  function fill(failures, most) {
    const { errors, examined, partial } = failures;
    show(element, errors.length > 0 && [
      muted(partial ? `Errors in the first ${format.number(examined)}` : "Errors"),
      errors.slice(0, most).map(({ error, messages }) =>
        button([h("span", { class: "clip", title: visible(error) }, error), muted(format.number(messages))], () => choose(equals("x-error", error)))),
      errors.length > most && button(`${format.number(errors.length - most)} more`, () => fill(failures, most * 10), "quiet"),
    ]);
  }
  api.getSlowly(["queues", vhost, name, "messages", "errors"]).then(
    (/** @type {Failures} */ failures) => fill(failures, FIRST_CAUSES),
    (error) => show(element, muted(`The errors could not be counted: ${format.reason(error)}`)));
  return element;
}

/** @param {string} selector */
const nothing = (selector) => selector
  ? empty("search", "No message matches", "A selector compares headers and JMS fields, not bodies. ",
    `Put text in 'single quotes', and a name with a hyphen in "double quotes".`)
  : empty("ok", "This queue is empty", "Messages show here while they wait. Looking at them changes nothing.");

/** @param {Named} queue */
export function messageBrowser(queue) {
  let selector = current().query.selector?.trim() ?? "";
  const box = searchBox("selector", "Selector", { class: "mono", value: selector, placeholder: "Selector, such as region = 'eu'" });
  const field = /** @type {HTMLInputElement} */ (box.querySelector("input"));
  const actions = h("div", { class: "actions" });
  const results = h("div", { class: "stack", tabindex: -1 });
  field.oninput = () => {
    if (!field.value) search("");
    // The buttons act on the selector that was searched for, not on one half typed.
    actions.inert = field.value !== selector;
  };

  /** @param {string} text */
  function search(text) {
    selector = text;
    if (field.value !== text) field.value = text;
    remember({ selector });
    actions.inert = false;
    show(actions);
    show(results, list());
  }

  /** After a replay or a delete, whose button may be gone. */
  function changed() {
    search(selector);
    results.focus({ preventScroll: true });
  }

  /** @param {Message[]} messages */
  function showActions(messages) {
    const choice = { queue, selector, samples: messages, changed };
    const which = selector ? "matches" : "all";
    const failed = messages.some((m) => m.failed_in);
    show(actions, messages.length > 0 && [
      button([icon("replay"), `${failed ? "Replay" : "Move"} ${which}`], () => confirmReplay(choice), failed ? "primary" : ""),
      messages.some((m) => m.state === "delayed") && button(`Deliver ${which} now`, () => confirmDeliverNow(choice)),
      button(`Delete ${which}`, () => confirmDelete(choice), "danger"),
    ]);
  }

  /** Makes the list for the present selector, which fills itself a page at a time. */
  function list() {
    /** @type {Message[]} */
    const messages = [];
    const [top, rows, footer] = [h("div"), h("div"), h("footer", {}, "Looking…")];
    const element = card("", [top, rows, footer]);
    const query = { selector, limit: PAGE_SIZE, truncate: BODY_BYTES };
    const again = () => button("Refresh", changed, "quiet");

    /** @param {string} [after] */
    async function more(after) {
      const had = messages.length;
      // In a deep queue the broker answers with short or empty pages until it finds a match.
      do {
        /** @type {Messages} */
        const page = await api.get(["queues", queue.vhost, queue.name, "messages"], { ...query, after });
        if (!element.isConnected) return;
        messages.push(...page.messages);
        rows.append(...page.messages.map((m) => messageRow(queue, m, changed, page.stream)));
        if (!page.stream) showActions(messages);
        after = page.next;
      } while (after && messages.length - had < PAGE_SIZE);

      if (had) rows.children[had]?.querySelector("summary")?.focus({ preventScroll: true });
      if (messages.length === 1) rows.querySelector("details")?.setAttribute("open", "");
      if (!messages.length) patch(top, nothing(selector));
      else if (!had) show(top, !selector && messages.some((m) => m.failed_in || m.error) && causes(queue, search));
      patch(footer, [
        `${after ? "The first " : ""}${format.count(messages.length, "message")}, as of ${format.time(Date.now())}`,
        h("div", { class: "actions" }, again(), after && button("Show more", () => showMore(after), "quiet")),
      ]);
      if (!messages.length && !selector) setTimeout(() => element.isConnected && more().catch(fail), INTERVAL_MS);
    }

    /** @param {string} [after] */
    function showMore(after) {
      show(footer, "Looking…");
      more(after).catch(fail);
    }

    /** @param {unknown} error */
    function fail(error) {
      if (!messages.length) show(top, h("div", { role: "alert" }, empty("problem", "The messages cannot be listed", format.reason(error))));
      show(footer, h("span", {}, messages.length > 0 && format.reason(error)), again());
    }

    more().catch(fail);
    return element;
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    search(field.value.trim());
  }

  search(selector);
  return [h("form", { class: "toolbar selector", role: "search", onsubmit }, box, h("button", { class: "button" }, "Find"), actions), results];
}
