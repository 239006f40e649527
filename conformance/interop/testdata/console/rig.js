// The browser, and the ways round it to the broker.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import amqp from "amqplib";
import { chromium } from "playwright-core";

const defs = createRequire(import.meta.url)("../node_modules/amqplib/lib/defs.js");

export const base = process.env.CONSOLE_URL;
export const OPERATOR = { name: "operator", password: "pässword 1" };

// The names under .test stand for other sites, and lead to loopback. No other name resolves.
export const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  timeout: 0,
  args: [
    "--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--no-proxy-server", "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});

/** Calls the API as guest. */
export async function api(method, path, body, query = {}) {
  const response = await fetch(`${base}/api/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(query)}`, {
    method,
    headers: { Authorization: `Basic ${btoa("guest:guest")}` },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

export const depth = async (queue) => (await api("GET", ["queues", "/", queue])).messages;

/** Asks until the broker says so. */
export async function until(holds) {
  while (!(await holds())) await new Promise((resolve) => setTimeout(resolve, 20));
}

/** Sends messages whose bodies count from 0. */
export async function send(channel, queue, count) {
  for (let n = 0; n < count; n++) channel.sendToQueue(queue, Buffer.from(String(n)), { persistent: true });
  await channel.waitForConfirms();
}

/** Opens a connection that the broker may close. */
export async function connectAs({ name, password }, connectionName = name) {
  const connection = await amqp.connect(process.env.AMQP_URL, {
    credentials: amqp.credentials.plain(name, password), clientProperties: { connection_name: connectionName },
  });
  return connection.on("error", () => {});
}

export async function addUser({ name, password }, tags) {
  await api("PUT", ["users", name], { password, tags });
  await api("PUT", ["permissions", "/", name], { configure: ".*", write: ".*", read: ".*" });
}

await addUser(OPERATOR, ["administrator"]);

export async function logIn(page, { name, password }) {
  await page.getByLabel("User name").fill(name);
  await page.locator(".login").getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}

const WIDE = { width: 1280, height: 800 };

// One page serves all scenarios, as loading one costs more than most of them.
const context = await browser.newContext({ viewport: WIDE });
context.setDefaultTimeout(120_000); // only so that a failure says what it waited for
const page = await context.newPage();
const faults = [];
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
page.on("request", (request) => new URL(request.url()).origin === base || faults.push(request.url()));
await page.goto(base);

/** Leaves the page at the overview, or at the login that leads there. */
async function start(loggedIn) {
  await open(page, "overview");
  await page.locator(".login, .shell").filter({ visible: true }).waitFor();
  const atLogin = await page.locator(".login").isVisible();
  if (loggedIn && atLogin) await logIn(page, OPERATOR);
  if (!loggedIn && !atLogin) await press(page, "Log out");
  await page.getByRole("heading", { name: loggedIn ? "Overview" : "Cairn" }).waitFor();
}

/**
 * Makes a scenario, whose body gets the page, an AMQP channel and its connection. It fails if
 * the page throws, breaks its content security policy, or asks anything of another origin.
 */
export const scenario = (body, { loggedIn = true, connectionName = "test" } = {}) => async () => {
  const connection = await amqp.connect(process.env.AMQP_URL, { clientProperties: { connection_name: connectionName } });
  try {
    await start(loggedIn);
    await body(page, await connection.createConfirmChannel(), connection);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.log(faults, `The page at ${page.url()} says:\n${await page.locator("body").innerText()}`);
    throw error;
  } finally {
    for (const other of context.pages()) if (other !== page) await other.close();
    await page.setViewportSize(WIDE);
    await connection.close().catch(() => {}); // the scenario may have had it closed
  }
};

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const follow = (scope, name) => scope.getByRole("link", { name, exact: true }).first().click();
export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const rowOf = (page, text) => page.getByRole("row").filter({ hasText: text });
/** Where a dialog says what will happen. */
export const outlook = (page) => page.getByRole("status", { name: "What will happen" });
export const open = (page, ...path) => page.goto(`${base}/#/${path.map(encodeURIComponent).join("/")}`);

/** Fills the open dialog's fields by their labels, and goes ahead. */
export async function confirm(page, verb, fields = {}) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
  await dialog.getByText("Asking the broker").waitFor({ state: "detached" });
  await press(dialog, verb);
  await dialog.waitFor({ state: "detached" });
}

/** Fails a delivery with a named error, as a worker does. */
export const fail = (channel, message, error) =>
  channel.publish("cairn.control", "fail", Buffer.alloc(0), { headers: { "delivery-tag": message.fields.deliveryTag, error } });

/** Leaves a prepared transaction that sends one message, and acks one if it is given a source. */
export async function prepare(connection, xid, queue, source) {
  const channel = await connection.createChannel();
  await channel.rpc(defs.TxSelect, {}, defs.TxSelectOk);
  if (source) channel.ack(await channel.get(source));
  channel.publish("", queue, Buffer.from("entry"), { persistent: true });
  channel.publish("cairn.control", "xa.prepare", Buffer.alloc(0), { headers: { xid } });
  await channel.rpc(defs.TxCommit, {}, defs.TxCommitOk);
}
