// A client of each protocol. Each logs in with a token and sends a message, or gives null if it is refused.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";
import { Client } from "@stomp/stompjs";
import amqp from "amqplib";
import rhea from "rhea";
import { WebSocket } from "ws";

/**
 * @typedef {{ended: Promise<unknown>, send?: () => Promise<unknown>, renew?: (token: string) => Promise<unknown>}} Login
 * @typedef {(token: string) => Promise<Login | null>} LogIn
 */

const { hostname, port } = new URL(process.env.AMQP_URL);
const webSocketURL = `${process.env.CONSOLE_URL.replace("http", "ws")}/ws`;

/** @type {LogIn} */
async function withAmqplib(token) {
  const connection = await amqp.connect({ hostname, port }, { credentials: amqp.credentials.plain("", token) })
    .catch((error) => assert.match(error.message, /ACCESS.REFUSED/));
  if (!connection) return null;
  const ended = new Promise((resolve) => connection.on("error", () => {}).on("close", resolve));
  const channel = await connection.createConfirmChannel();
  const send = () => (channel.sendToQueue("signon", Buffer.from("0-9-1")), channel.waitForConfirms());
  await send();
  return { ended, send, renew: (next) => connection.updateSecret(Buffer.from(next), "renewal") };
}

/** @type {(transport: object) => LogIn} */
const withRhea = (transport) => async (token) => {
  const connection = rhea.create_container().connect({ ...transport, username: "any", password: token, reconnect: false });
  const ended = new Promise((resolve) => connection.on("connection_error", resolve).on("disconnected", () => {}));
  if (await Promise.race([ended, once(connection, "connection_open").then(() => null)])) return null;
  const sender = connection.open_sender("/queues/signon");
  await once(sender, "sendable");
  const send = () => (sender.send({ body: "1.0" }), once(sender, "accepted"));
  await send();
  /** @param {string} next */
  async function renew(next) {
    const link = { name: "pair", source: "/management", target: "/management", properties: { paired: true }, snd_settle_mode: 1 };
    const session = connection.create_session();
    session.begin();
    const answers = session.open_receiver({ ...link });
    await once(answers, "receiver_open");
    await setImmediate(); // rhea keeps links by name, so the first of a pair must have sent its credit
    const requests = session.open_sender({ ...link });
    await once(requests, "sendable");
    requests.send({ message_id: "1", to: "/auth/tokens", subject: "PUT", reply_to: "$me", body: Buffer.from(next) });
    const [{ message }] = await once(answers, "message");
    assert.equal(message.subject, "204", `${message.subject}: ${message.body}`);
  }
  return { ended, send, renew };
};

/** @type {LogIn} */
const withStompJS = (token) =>
  new Promise((resolve) => {
    const { promise: ended, end } = ending();
    const client = new Client({
      webSocketFactory: () => new WebSocket(webSocketURL, ["v12.stomp"]),
      connectHeaders: { passcode: token, host: "/" },
      reconnectDelay: 0,
      onConnect() {
        client.watchForReceipt("sent", () => resolve({ ended }));
        client.publish({ destination: "/queue/signon", body: "WebSocket", headers: { receipt: "sent" } });
      },
      onStompError: () => (resolve(null), end()),
    });
    client.activate();
  });

function ending() {
  let end = () => {};
  return { promise: new Promise((resolve) => (end = resolve)), end };
}

/** @type {(program: string, args: string[]) => LogIn} */
function withProgram(program, args) {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  child.on("exit", (status) => assert.fail(`${program} has ended with ${status}`));
  const said = new EventEmitter().setMaxListeners(0);
  createInterface(child.stdout).on("line", (line) => said.emit(line, line) || said.emit(line.split(" ")[0], line));
  let count = 0;
  return async (token) => {
    const number = String(++count);
    const ended = once(said, `${number} ended`);
    child.stdin.write(`${number} ${token}\n`);
    const [line] = await once(said, number);
    assert.match(line, /^\d+ (in|refused)$/);
    return line.endsWith("in") ? { ended } : null;
  };
}

/** @type {Record<string, LogIn>} */
export const clients = {
  "AMQP 0-9-1": withAmqplib,
  "AMQP 1.0": withRhea({ host: hostname, port }),
  "AMQP 1.0 over WebSocket": withRhea({ connection_details: rhea.websocket_connect(WebSocket)(webSocketURL, ["amqp"]) }),
  "STOMP": withProgram(process.env.PYTHON, ["signon/with_tokens.py"]),
  "STOMP over WebSocket": withStompJS,
  "OpenWire": withProgram("java", process.env.JAVA_ARGS.split("\n")),
};
