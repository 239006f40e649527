// Calls the HTTP API. The login is a token in a header and never a cookie, so a
// browser adds it to no other page's requests.
import { queryString } from "./route.js";

/** @import {Query} from "./route.js" */

const TOKEN_KEY = "cairn.token";
const READ_TIMEOUT_MS = 15_000;
const OWN_HEADERS = { "Cairn-Dialect": "default", "Content-Type": "application/json", "X-Requested-With": "cairn-console" };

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
    this.passing = status === 0 || status === 401 || status >= 500;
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
const parseJSON = (text) => JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);

/** The broker's reasons have neither a capital nor a full stop. */
const sentence = (reason = "") => reason.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.]$/u, "$&.");

/** The version of a thing that does not exist yet. */
export const NEW = "new";

/**
 * @typedef {object} Request
 * @property {string} method
 * @property {string[]} path the names after /api
 * @property {Query} [query]
 * @property {object} [body]
 * @property {string} [version] the broker refuses unless the thing has this one
 */

/**
 * @template T
 * @typedef {{value: T, version: string | undefined}} Versioned
 */

/**
 * @template T
 * @param {Request & {basic?: string, signal?: AbortSignal}} request
 * @returns {Promise<Versioned<T>>}
 */
async function exchange({ method, path, query = {}, body, version, basic, signal }) {
  if (!basic && !hasToken()) { // another tab may have logged out
    events.dispatchEvent(new Event("expired"));
    throw new ApiError(401, "The login has ended.");
  }
  const url = `api/${path.map(segment).join("/")}${queryString(query)}`;
  const headers = {
    ...OWN_HEADERS,
    ...(version && (version === NEW ? { "If-None-Match": "*" } : { "If-Match": version })),
    Authorization: basic ? `Basic ${basic}` : `Bearer ${localStorage.getItem(TOKEN_KEY)}`,
  };
  let response, text;
  try {
    response = await fetch(url, { method, headers, body: JSON.stringify(body), signal, cache: "no-store" });
    text = await response.text();
  } catch {
    const doubt = method === "GET" || path[0] === "preview" || basic ? "" : " The change may or may not have been made.";
    throw new ApiError(0, `The broker does not answer.${doubt}`);
  }
  if (response.ok) return { value: text ? parseJSON(text) : undefined, version: response.headers.get("ETag") ?? undefined };
  if (response.status === 401 && headers.Authorization === `Bearer ${localStorage.getItem(TOKEN_KEY)}`) {
    localStorage.removeItem(TOKEN_KEY);
    events.dispatchEvent(new Event("expired"));
  }
  const fromBroker = response.headers.get("Content-Type")?.startsWith("application/json");
  throw new ApiError(response.status, (fromBroker && sentence(parseJSON(text).reason)) || `The answer was HTTP status ${response.status}.`);
}

/** @type {<T>(request: Request & {basic?: string, signal?: AbortSignal}) => Promise<T>} */
export const send = async (request) => (await exchange(request)).value;

/**
 * Asks what a request would do. It has no time limit: a deep queue takes long.
 * @param {Request} request
 * @returns {Promise<import("./types.js").Preview>}
 */
export const preview = (request) => send({ ...request, path: ["preview", ...request.path] });

/**
 * Reads a thing that is to be edited.
 * @type {<T>(path: string[], query?: Query) => Promise<Versioned<T>>}
 */
export const read = (path, query) => exchange({ method: "GET", path, query, signal: AbortSignal.timeout(READ_TIMEOUT_MS) });

/** @type {<T>(path: string[], query?: Query) => Promise<T>} */
export const get = async (path, query) => (await read(path, query)).value;

/**
 * Like get, for what may rightly take long: it has no time limit.
 * @type {<T>(path: string[], query?: Query) => Promise<T>}
 */
export const getSlowly = (path, query) => send({ method: "GET", path, query });

/** @type {<T>(path: string[], body?: object) => Promise<T>} */
export const post = (path, body) => send({ method: "POST", path, body });

/** @type {(path: string[], body: object) => Promise<void>} */
export const put = (path, body) => send({ method: "PUT", path, body });

/**
 * Like put, but refuses to replace what is there.
 * @type {(path: string[], body: object) => Promise<void>}
 */
export const create = (path, body) => send({ method: "PUT", path, body, version: NEW });

/** @type {<T>(path: string[]) => Promise<T>} */
export const remove = (path) => send({ method: "DELETE", path });

/**
 * Calls a route of single sign-on, which needs no login.
 * @param {string} method
 * @param {string[]} path the names after /oidc
 * @param {object} [body]
 */
export async function signOn(method, path, body) {
  const response = await fetch(["oidc", ...path].join("/"), { method, headers: OWN_HEADERS, body: JSON.stringify(body), cache: "no-store" }).catch(() => {
    throw new ApiError(0, "The broker does not answer.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new ApiError(response.status, sentence(answer.reason) || `The answer was HTTP status ${response.status}.`);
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
  const { token } = await send({ method: "POST", path: ["login"], basic });
  keepToken(token);
}

/** Forgets the token, even if the broker cannot be told. */
export async function logOut() {
  await Promise.allSettled([send({ method: "DELETE", path: ["login"], signal: AbortSignal.timeout(READ_TIMEOUT_MS) })]);
  localStorage.removeItem(TOKEN_KEY);
}
