// A line chart of the last minutes. The legend gives the newest values, so the
// drawing says nothing that a screen reader misses.
import { h, svg } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card } from "./parts.js";

/** @typedef {{name: string, line: import("../lib/history.js").Line}} Series */

const MINUTE = 60_000;

/**
 * The lowest round number that is at least n, and whose half is whole.
 * @param {number} n
 */
function ceiling(n) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return ([2, 4, 6, 8].find((step) => step * magnitude >= n) ?? 10) * magnitude;
}

/**
 * @param {string} title
 * @param {Series[]} series at most four
 * @param {(value: number) => string} spell
 */
export function chart(title, series, spell) {
  const all = series.flatMap((s) => s.line.flat());
  const end = Date.now();
  const span = Math.max(MINUTE, end - Math.min(end, ...all.map((p) => p.at)));
  const top = ceiling(Math.max(0, ...all.map((p) => p.value)));

  const lines = series.map(({ line }, i) => svg("g", { class: `series-${i}` }, line.map((points, n) => {
    const xy = points.map((p) => [100 - ((end - p.at) / span) * 100, 100 - (p.value / top) * 100].map((c) => c.toFixed(2)));
    return xy.length > 0 && [
      i === 0 && svg("polygon", { points: `${xy[0][0]},100 ${xy.join(" ")} ${xy.at(-1)?.[0]},100` }),
      svg("polyline", { points: [xy[0], ...xy].join(" ") }), // a lone point shows as a dot
      n === line.length - 1 && svg("path", { class: "latest", d: `M${xy.at(-1)}h0` }),
    ];
  })));
  const legend = series.map(({ name, line }, i) => {
    const last = line.at(-1)?.at(-1);
    return h("li", { class: `series-${i}` }, name, " ", h("b", {}, last ? spell(last.value) : "–"));
  });

  return card(title, h("div", { class: "chart" },
    h("ul", {}, legend),
    h("div", { class: "plot", "aria-hidden": "true" },
      h("div", { class: "y" }, [top, top / 2, 0].map((n) => h("span", {}, format.compact(n)))),
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }), lines.reverse()),
      h("div", { class: "x" }, h("span", {}, `${format.age(span)} ago`), h("span", {}, "now")))));
}
