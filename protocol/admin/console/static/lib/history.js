// The samples behind a chart. The broker keeps no history, so it starts when the
// console first asks. The tab keeps it through a reload.
import * as saved from "./saved.js";

const KEEP_MS = 10 * 60_000;
const MIN_STEP_MS = 1000; // closer samples give wild rates
const MAX_STEP_MS = 8000; // nothing is known of a longer time between two

/** @typedef {{at: number, value: number}} Point */
/** @typedef {Point[][]} Line its unbroken stretches */

/** @template Sample */
export class History {
  /** @type {{at: number, sample: Sample}[]} */
  #entries;
  #key;

  /** @param {string[]} subject what it is the history of */
  constructor(...subject) {
    this.#key = JSON.stringify(subject);
    this.#entries = saved.load(this.#key) ?? [];
  }

  /** @param {Sample} sample */
  add(sample) {
    const at = Date.now();
    if (at - (this.#entries.at(-1)?.at ?? 0) < MIN_STEP_MS) return;
    this.#entries = [...this.#entries.filter((e) => at - e.at <= KEEP_MS), { at, sample }];
    saved.keep(this.#key, this.#entries, KEEP_MS);
  }

  /**
   * @param {(sample: Sample) => number} gauge
   * @returns {Line}
   */
  levels(gauge) {
    return split(this.#entries.map(({ at, sample }) => ({ at, value: gauge(sample) })), (a, b) => b.at - a.at > MAX_STEP_MS);
  }

  /**
   * How fast a counter rose, per second. A restart, which resets it, breaks the line.
   * @param {(sample: Sample) => number} counter
   * @returns {Line}
   */
  rates(counter) {
    return this.levels(counter)
      .flatMap((stretch) => split(stretch, (a, b) => b.value < a.value))
      .map((p) => p.slice(1).map(({ at, value }, i) => ({ at, value: ((value - p[i].value) * 1000) / (at - p[i].at) })));
  }
}

/**
 * @param {Point[]} points
 * @param {(earlier: Point, later: Point) => boolean} breaks
 */
function split(points, breaks) {
  /** @type {Line} */
  const line = [];
  points.forEach((point, i) => (i === 0 || breaks(points[i - 1], point) ? line.push([point]) : line.at(-1)?.push(point)));
  return line;
}
