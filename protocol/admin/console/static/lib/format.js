// Numbers, sizes and times as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const number = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} perSecond */
export const rate = (perSecond) => `${compact(Math.round(perSecond * 10) / 10)}/s`;

/**
 * @param {number} n
 * @param {string} noun in the singular
 */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

/** @type {[string, number][]} */
const TIME_UNITS = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000], ["ms", 1]];

/**
 * A duration in full, such as "1 min 30 s".
 * @param {number} ms
 */
export function duration(ms) {
  const parts = [];
  for (const [unit, size] of TIME_UNITS) {
    if (ms >= size) parts.push(`${Math.floor(ms / size)}\u00a0${unit}`);
    ms %= size;
  }
  return parts.join(" ") || "0\u00a0s";
}

/**
 * A duration at a glance: "12 s", "3 min", "2 h 5 min".
 * @param {number} ms
 */
export function age(ms) {
  const step = ms >= 86_400_000 ? 3_600_000 : ms >= 60_000 ? 60_000 : 1000;
  return duration(Math.max(0, ms - (ms % step)));
}

/**
 * A time in the browser's zone, such as "2030-01-31 23:59:59".
 * @param {number} ms since the Unix epoch
 */
export function dateTime(ms) {
  const date = new Date(ms);
  return Number.isNaN(date.getTime()) ? String(ms) : date.toLocaleString("sv"); // Sweden writes ISO 8601
}

/**
 * The time of day, with the date unless it is today's.
 * @param {number} ms since the Unix epoch
 */
export const time = (ms) => dateTime(ms).replace(`${new Date().toLocaleDateString("sv")} `, "");

/**
 * A header's or an argument's value.
 * @param {unknown} v
 */
export const value = (v) => (typeof v === "string" ? v : JSON.stringify(v));

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

const REASONS_FOR_LEAVING = new Map([
  ["delivery_limit", "it used up its deliveries"],
  ["rejected", "a consumer rejected it"],
  ["expired", "it expired"],
  ["maxlen", "the queue was too long"],
  ["purged", "it was purged"],
  ["queue_deleted", "the queue was deleted"],
  ["queue_full", "the queue was full"],
  ["duplicate", "it was a duplicate"],
  ["replaced", "a newer value replaced it"],
  ["replayed", "it was replayed"],
  ["undeliverable", "it could not be delivered, and had waited for room"],
]);

/**
 * Why a message left a queue without an ack.
 * @param {string} name the broker's word for that
 */
export const reasonForLeaving = (name) => REASONS_FOR_LEAVING.get(name) ?? name;
