// Runs over TCP, over TLS if TLS_CA names the authority's file, or over WebSocket with --websocket.
import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import amqplib from "amqplib";
import rhea from "rhea";
import WebSocket from "ws";
import { mailbox, run } from "./scenarios.js";

const { AMQP_PORT, AMQP_URL, BROKER, TLS_CA, WEBSOCKET_URL } = process.env;
const overWebSocket = process.argv.includes("--websocket");
const amqp091 = await amqplib.connect(AMQP_URL);
const channel = await amqp091.createChannel();

function transport() {
  if (overWebSocket) return { connection_details: rhea.websocket_connect(WebSocket)(WEBSOCKET_URL, ["amqp"], {}) };
  const address = { host: "127.0.0.1", port: Number(AMQP_PORT) };
  return TLS_CA ? { ...address, transport: "tls", servername: "localhost", ca: readFileSync(TLS_CA) } : address;
}

const connected = (body, options) => async () => {
  const container = rhea.create_container();
  const connection = container.connect({ username: "guest", password: "guest", reconnect: false, tcp_no_delay: true, ...transport(), ...options });
  const lost = (context) => assert.fail(`disconnected: ${context.error}`);
  connection.on("disconnected", lost);
  await once(connection, "connection_open");
  await body(connection);
  connection.off("disconnected", lost).on("disconnected", () => {});
  connection.close();
  await once(connection, "connection_close");
};

async function openSender(connection, options) {
  const sender = connection.open_sender(options);
  await once(sender, "sendable");
  return sender;
}

/** The receiver gains take(), which gives the next message and its delivery. */
async function openReceiver(connection, options) {
  const receiver = connection.open_receiver({ autoaccept: false, ...options });
  const inbox = mailbox();
  receiver.on("message", inbox.put);
  await once(receiver, "receiver_open");
  return Object.assign(receiver, { take: inbox.take });
}

async function send(sender, message) {
  const delivery = sender.send(message);
  await once(sender, "settled");
  assert.ok(rhea.message.is_accepted(delivery.remote_state.described()), JSON.stringify(delivery.remote_state));
}

async function close(link) {
  link.close();
  await once(link, link.is_receiver() ? "receiver_close" : "sender_close");
}

/** Declares a queue, and gives its address. rhea cannot give two links one name, as the management link needs. */
async function declare() {
  const { queue } = await channel.assertQueue(`rhea.${randomUUID()}`);
  return `/queues/${queue}`;
}

const everywhere = {
  "keeps a message's sections": connected(async (connection) => {
    const address = await declare();
    const sent = {
      durable: true, priority: 2, message_id: 7, correlation_id: "c", subject: "s", group_id: "g", creation_time: new Date(1234),
      application_properties: { text: "☃", count: -5, rate: 0.5, yes: true, nothing: null },
      body: { list: [1, "two", [null]], when: new Date(5678), bytes: Buffer.of(0, 255) },
    };
    await send(await openSender(connection, address), sent);
    const { message } = await (await openReceiver(connection, { source: address })).take();
    for (const [field, value] of Object.entries(sent)) assert.deepEqual(message[field], value, field);
  }),

  "moves large messages on two links of a session": connected(async (connection) => {
    const bodies = [randomBytes(500_000), randomBytes(300_000)];
    const receivers = [];
    for (const body of bodies) {
      const address = await declare();
      await send(await openSender(connection, address), { body: rhea.message.data_section(body) });
      receivers.push(await openReceiver(connection, { source: address, credit_window: 0 }));
    }
    for (const receiver of receivers) receiver.add_credit(1);
    for (const [n, receiver] of receivers.entries()) assert.ok(bodies[n].equals((await receiver.take()).message.body.content));
  }, { max_frame_size: 4096 }),

  "accepts ranges, and drains": connected(async (connection) => {
    const address = await declare();
    const sender = await openSender(connection, address);
    for (let n = 0; n < 20; n++) await send(sender, { body: n });
    const first = await openReceiver(connection, { source: address });
    const taken = [];
    while (taken.length < 20) taken.push(await first.take());
    for (const { message, delivery } of taken) if (message.body !== 7) delivery.accept();
    await new Promise(setImmediate);
    await close(first);

    const second = await openReceiver(connection, { source: address, credit_window: 0 });
    const rest = [];
    second.on("message", ({ message }) => rest.push(message.body));
    second.add_credit(50);
    second.drain_credit();
    await once(second, "receiver_drained");
    assert.deepEqual(rest, [7]);
  }),

  // rhea gives up after twice its idle_time_out.
  "outlasts its idle timeout on the broker's heartbeats": connected(async (connection) => {
    await setTimeout(2500);
    await openSender(connection, await declare());
  }, { idle_time_out: 1000 }),

  "hears why a link is refused": connected(async (connection) => {
    // RabbitMQ ends the session for credit that was sent before its refusal.
    const receiver = connection.open_receiver({ source: "/queues/rhea.missing", credit_window: BROKER === "Cairn" ? 10 : 0 });
    await once(receiver, "receiver_error");
    assert.equal(receiver.error.condition, "amqp:not-found");
    assert.match(receiver.error.description, /rhea\.missing/);
  }),

  "gets a direct reply from 0-9-1, and gives one": connected(async (connection) => {
    const address = await declare();
    const queue = address.replace("/queues/", "");
    const replies = await openReceiver(connection, {
      source: { dynamic: true, expiry_policy: "link-detach", capabilities: ["rabbitmq:volatile-queue"] }, snd_settle_mode: 1,
    });
    assert.match(replies.source.address, /^\/queues\/amq\.rabbitmq\.reply-to\./);
    await send(await openSender(connection, address), { reply_to: replies.source.address, body: rhea.message.data_section(Buffer.from("ping")) });
    const request = await channel.get(queue, { noAck: true });
    channel.sendToQueue(request.properties.replyTo, Buffer.from("pong"));
    assert.equal((await replies.take()).message.body.content.toString(), "pong");

    const answers = mailbox();
    await channel.consume("amq.rabbitmq.reply-to", answers.put, { noAck: true });
    channel.sendToQueue(queue, Buffer.from("ping"), { replyTo: "amq.rabbitmq.reply-to" });
    const { message } = await (await openReceiver(connection, { source: address })).take();
    await send(await openSender(connection, { target: {} }), { to: message.reply_to, body: rhea.message.data_section(Buffer.from("pong")) });
    assert.equal((await answers.take()).content.toString(), "pong");
  }),
};

const notOnRabbitMQ = {
  "filters with its own selector": connected(async (connection) => {
    const address = await declare();
    const sender = await openSender(connection, address);
    for (const colour of ["red", "blue"]) await send(sender, { application_properties: { colour }, body: colour });
    const receiver = await openReceiver(connection, { source: { address, filter: rhea.filter.selector("colour = 'blue'") } });
    assert.equal((await receiver.take()).message.body, "blue");
  }),

  // Qpid JMS asks for this, and Proton cannot.
  "applies the default outcome to a delivery that is settled without one, or left unsettled": connected(async (connection) => {
    const address = await declare();
    const sender = await openSender(connection, address);
    await send(sender, { body: "again" });
    const default_outcome = rhea.message.modified({ delivery_failed: true }).described();
    const receiver = await openReceiver(connection, { source: { address, default_outcome } });
    (await receiver.take()).delivery.update(true);
    const { message } = await receiver.take();
    assert.deepEqual([message.body, message.delivery_count], ["again", 1]);

    await send(sender, { body: "left" });
    await receiver.take();
    await close(receiver);
    const next = await openReceiver(connection, { source: address });
    assert.deepEqual([(await next.take()).message.delivery_count, (await next.take()).message.delivery_count], [2, 1]);
  }),
};

await run("rhea", { ...everywhere, ...(BROKER === "Cairn" ? notOnRabbitMQ : {}) });
await amqp091.close();
