// A dialog that shows what the broker says a request would do, and then sends that same request.
import * as api from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { ask } from "./dialog.js";
import { valuesOf } from "./form.js";
import { muted, notice } from "./parts.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {Effect, Preview} from "../lib/types.js" */
/** @import {Values} from "./form.js" */

const TYPING_MS = 300;

/**
 * @param {Preview} preview
 * @param {Effect["kind"]} kind
 */
const sum = ({ effects }, kind) => effects.reduce((n, e) => n + (e.kind === kind ? e.messages : 0), 0);

/**
 * What it does to messages, without the counts.
 * @param {Preview} [preview]
 */
const gist = (preview) =>
  (preview?.effects ?? []).filter((e) => e.kind === "lose" || e.kind === "move").map((e) => e.text.replace(/\d+ ([a-z ]*message)s?/, "$1"));

/** @param {Preview} preview */
const effectList = ({ effects }) =>
  effects.length > 0 && h("ul", { class: "effects" }, effects.map((e) => h("li", { class: e.kind === "lose" ? "bad" : "plain" }, e.text)));

/**
 * @template Answer
 * @param {object} question
 * @param {string} question.title
 * @param {Content} question.body text and fields
 * @param {string} question.verb
 * @param {Effect["kind"]} [question.counts] the button names the number of such messages, and is off if that is 0
 * @param {boolean} [question.danger]
 * @param {(values: Values) => api.Request} question.request
 * @param {(preview: Preview) => Content} [question.more] what else to show of the preview
 * @param {(answer: Answer, values: Values) => Content | void} question.done gives what to tell the user
 */
export function confirmChange({ title, body, verb, counts, danger, request, more, done }) {
  const outlook = h("div", { class: "slot stack", role: "status", "aria-label": "What will happen" });
  /** @type {Preview | undefined} */
  let shown;
  let warnedOfGrowth = false;
  let turn = 0;
  let timer = 0;

  /** @param {Preview} [preview] */
  function present(preview) {
    shown = preview;
    if (preview) show(outlook, effectList(preview), more?.(preview));
    if (!counts) return;
    const n = preview ? sum(preview, counts) : 0;
    goAhead.textContent = n ? `${verb} ${format.count(n, "message")}` : verb;
    goAhead.disabled = !n;
    if (preview && !preview.effects.length) show(outlook, muted("There are no such messages any more."));
  }

  async function look() {
    const mine = ++turn;
    const isComplete = form.checkValidity();
    present();
    show(outlook, isComplete && muted("Asking the broker what this would do…"));
    if (!isComplete) return;
    try {
      const preview = await api.preview(request(valuesOf(form)));
      if (mine === turn) present(preview);
    } catch (error) {
      if (mine === turn) show(outlook, notice("warn", format.reason(error)));
    }
  }

  /** @param {Values} values */
  async function change(values) {
    clearTimeout(timer);
    turn++;
    const seen = shown;
    if (!seen) show(outlook);
    const now = await api.preview(request(values));
    if (!form.closest("dialog")?.open) return undefined; // cancelled meanwhile
    present(now);
    if (gist(now).some((text) => !gist(seen).includes(text))) throw new Error("Nothing has been done yet. Read what will happen, and confirm again.");
    if (seen && sum(now, "lose") > sum(seen, "lose") && !warnedOfGrowth) {
      warnedOfGrowth = true; // a busy queue never holds still
      throw new Error("More messages have arrived, so nothing has been done yet. Confirming again also takes any that arrive from now on.");
    }
    return done(await api.send(request(values)), values);
  }

  const { form, goAhead } = ask({ title, verb, danger, body: [body, outlook], change });
  form.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(look, TYPING_MS);
  };
  look();
}

/**
 * Creates a queue or an exchange, unless one of its arguments would do nothing.
 * @param {string[]} path
 * @param {object} body
 */
export async function declare(path, body) {
  const { effects } = await api.preview({ method: "PUT", path, body });
  if (effects.length) throw new Error(effects.map((e) => e.text).join("\n"));
  await api.create(path, body);
}
