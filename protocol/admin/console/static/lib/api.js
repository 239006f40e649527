// Calls the HTTP API. The login is a token in a header and never a cookie, so a
// browser adds it to no other page's requests.
import { queryString } from "./route.js";

/** @import {Query} from "./route.js" */

const TOKEN_KEY = "cairn.token";
const READ_TIMEOUT_MS = 15_000;

/** Fires "expired" when the broker no longer takes the token. */
export const events = new EventTarget();

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer
   * @param {string} reason
   */
  constructor(status, reason) {
    super(reason);
    this.status = status;
    /** Whether asking again later may work. */
    this.passing = status === 0 || status >= 500;
  }
}

/** @param {string} name */
function segment(name) {
  // A browser resolves these in a path however they are escaped, and would act on something else.
  if (name === "." || name === "..") throw new Error(`A browser cannot ask for the name "${name}". Use an AMQP or STOMP client.`);
  return encodeURIComponent(name);
}

/**
 * Keeps the digits of a 64-bit integer that a number would round.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function exact(_key, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && context?.source ? Reflect.get(JSON, "rawJSON")(context.source) : value;
}

/** @param {string} text */
export const parseJSON = (text) => JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);

/**
 * @template T
 * @param {string} method
 * @param {string[]} path the names after /api
 * @param {{query?: Query, body?: object, basic?: string, signal?: AbortSignal}} [options]
 * @returns {Promise<T>}
 */
async function call(method, path, { query = {}, body, basic, signal } = {}) {
  const url = `api/${path.map(segment).join("/")}${queryString(query)}`;
  const headers = {
    Authorization: basic ? `Basic ${basic}` : `Bearer ${localStorage.getItem(TOKEN_KEY)}`,
    "Cairn-Dialect": "default",
    "Content-Type": "application/json",
    "X-Requested-With": "cairn-console",
  };
  let response, text;
  try {
    response = await fetch(url, { method, headers, body: JSON.stringify(body), signal, cache: "no-store" });
    text = await response.text();
  } catch {
    const doubt = method === "GET" || basic ? "" : " The change may or may not have been made.";
    throw new ApiError(0, `The broker does not answer.${doubt}`);
  }
  if (response.ok) return text ? parseJSON(text) : /** @type {T} */ (undefined);
  if (response.status === 401 && !basic) {
    localStorage.removeItem(TOKEN_KEY);
    events.dispatchEvent(new Event("expired"));
  }
  const fromBroker = response.headers.get("Content-Type")?.startsWith("application/json");
  throw new ApiError(response.status, (fromBroker && parseJSON(text).reason) || `The answer was HTTP status ${response.status}.`);
}

/** @type {<T>(path: string[], query?: Query) => Promise<T>} */
export const get = (path, query) => call("GET", path, { query, signal: AbortSignal.timeout(READ_TIMEOUT_MS) });

/**
 * Like get, for what may rightly take long: it has no time limit.
 * @type {<T>(path: string[], query?: Query) => Promise<T>}
 */
export const getSlowly = (path, query) => call("GET", path, { query });

/** @type {<T>(path: string[], body?: object, query?: Query) => Promise<T>} */
export const post = (path, body, query) => call("POST", path, { body, query });

/** @type {(path: string[], body: object) => Promise<void>} */
export const put = (path, body) => call("PUT", path, { body });

/** @type {<T>(path: string[], query?: Query) => Promise<T>} */
export const remove = (path, query) => call("DELETE", path, { query });

/**
 * Like put, but refuses to replace what is there.
 * @param {string[]} path
 * @param {object} body
 */
export async function create(path, body) {
  try {
    await get(path);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return put(path, body);
    throw error;
  }
  throw new Error(`"${path.at(-1)}" exists already.`);
}

/**
 * Calls a route of single sign-on, which needs no login.
 * @param {string} method
 * @param {string[]} path the names after /oidc
 * @param {object} [body]
 */
export async function signOn(method, path, body) {
  const response = await fetch(["oidc", ...path].join("/"), { method, body: JSON.stringify(body), cache: "no-store" }).catch(() => {
    throw new ApiError(0, "The broker does not answer.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new ApiError(response.status, answer.reason ?? `The answer was HTTP status ${response.status}.`);
  return answer;
}

/** @param {string} token */
export const keepToken = (token) => localStorage.setItem(TOKEN_KEY, token);

export const hasToken = () => localStorage.getItem(TOKEN_KEY) !== null;

/**
 * @param {string} name
 * @param {string} password
 */
export async function logIn(name, password) {
  const basic = btoa(String.fromCharCode(...new TextEncoder().encode(`${name}:${password}`)));
  /** @type {{token: string}} */
  const { token } = await call("POST", ["login"], { basic });
  keepToken(token);
}

/** Forgets the token, even if the broker cannot be told. */
export async function logOut() {
  await Promise.allSettled([call("DELETE", ["login"], { signal: AbortSignal.timeout(READ_TIMEOUT_MS) })]);
  localStorage.removeItem(TOKEN_KEY);
}
