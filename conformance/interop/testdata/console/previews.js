// What a dialog says is what happens.
import assert from "node:assert/strict";
import { mailbox } from "../scenarios.js";
import { api, confirm, depth, fail, follow, open, outlook, prepare, press, rowOf, scenario, sees, send, until } from "./rig.js";

export const scenarios = {
  "counts stuck messages among those that it deletes, and not an unacked one": scenario(async (page, channel) => {
    await channel.assertQueue("jam.failed", { arguments: { "x-max-length": 0, "x-overflow": "reject-publish" } });
    await channel.assertQueue("jam", { arguments: { "x-error-queue": "jam.failed" } });
    await send(channel, "jam", 9);
    for (let n = 0; n < 5; n++) channel.reject(await channel.get("jam"), false);
    await channel.get("jam");
    await until(async () => (await api("GET", ["queues", "/", "jam"])).messages_stuck === 5);

    await open(page, "queues", "/", "jam");
    await press(page, "Delete all");
    await sees(outlook(page), "3 ready messages will be deleted.");
    await sees(outlook(page), "5 stuck messages will be deleted.");
    await sees(outlook(page), "1 unacked message will stay");
    await send(channel, "jam", 1);
    await press(page, "Delete 8 messages");
    await sees(page, "More messages have arrived, so nothing has been done yet");
    assert.equal(await depth("jam"), 10);
    await confirm(page, "Delete 9 messages");
    await sees(page, "Deleted 9 messages.");
    assert.equal(await depth("jam"), 1);

    await press(page, "Delete queue");
    await sees(outlook(page), "1 unacked message will be deleted.");
    const held = mailbox();
    await page.route("**/api/preview/**", held.put, { times: 1 });
    await press(page.getByRole("dialog"), "Delete queue");
    const secondLook = await held.take();
    await press(page, "Cancel");
    await Promise.all([page.waitForResponse("**/api/preview/**"), secondLook.continue()]);
    await press(page, "Delete queue");
    await sees(outlook(page), "1 unacked message will be deleted.");
    await confirm(page, "Delete queue");
    assert.ok(!(await api("GET", ["queues"])).some((q) => q.name === "jam"));
  }),

  "deletes one of two copies, and moves the other where there is room": scenario(async (page, channel) => {
    await channel.assertExchange("twins", "fanout");
    await channel.assertQueue("twins.none", { arguments: { "x-max-length": 0 } });
    for (const queue of ["twins.a", "twins.b"]) {
      await channel.assertQueue(queue, { arguments: { "x-error-queue": "twins.failed" } });
      await channel.bindQueue(queue, "twins", "");
    }
    await channel.checkQueue("twins.failed");
    channel.publish("twins", "", Buffer.from("twin"), { persistent: true });
    await channel.waitForConfirms();
    for (const queue of ["twins.a", "twins.b"]) channel.reject(await channel.get(queue), false);
    await until(async () => (await depth("twins.failed")) === 2);

    await open(page, "queues", "/", "twins.failed");
    await page.locator("summary", { hasText: "from twins.a" }).click();
    await press(page, "Delete this");
    await confirm(page, "Delete 1 message");
    assert.deepEqual((await api("GET", ["queues", "/", "twins.failed", "messages"])).messages.map((m) => m.failed_in), ["twins.b"]);

    await press(page, "Replay this");
    await sees(outlook(page), "1 message will go to 'twins.b'");
    await page.getByLabel("To another queue").fill("twins.none");
    await sees(outlook(page), "1 message will stay: 'twins.none' has no room.");
    assert.ok(await page.getByRole("dialog").getByRole("button", { name: "Replay" }).isDisabled());
    await page.getByLabel("To another queue").fill("twins.a");
    await sees(outlook(page), "will go to 'twins.a'");
    await confirm(page, "Replay 1 message");
    assert.deepEqual([await depth("twins.a"), await depth("twins.failed")], [1, 0]);

    await open(page, "exchanges", "/", "twins");
    await press(page, "Delete exchange");
    await sees(outlook(page), "2 bindings will be removed.");
    await confirm(page, "Delete exchange");
    assert.ok(!(await api("GET", ["exchanges"])).some((x) => x.name === "twins"));
    await api("DELETE", ["queues", "/", "twins.a"]);
  }),

  "says that a rollback drops a message on its last delivery": scenario(async (page, channel, connection) => {
    await channel.assertQueue("last", { arguments: { "x-max-deliveries": 1 } });
    await channel.assertQueue("last.out");
    await send(channel, "last", 1);
    const [{ id }] = (await api("GET", ["queues", "/", "last", "messages"])).messages;
    await prepare(connection, "last/1", "last.out", "last");

    await follow(page, "Transactions");
    await press(page, "Roll back");
    await sees(outlook(page), "1 received message will leave 'last', since its deliveries are used up, and be dropped for good.");
    await sees(outlook(page), "1 sent message will be discarded");
    await sees(outlook(page), id);
    await confirm(page, "Roll back");
    assert.deepEqual([await depth("last"), await depth("last.out")], [0, 0]);
  }),

  "shows what a policy would drop before it is saved, and keeps a deleted one deleted": scenario(async (page, channel) => {
    await channel.assertQueue("cap.a");
    await send(channel, "cap.a", 9);
    await api("PUT", ["policies", "/", "cap"], { pattern: "^cap\\.", definition: { "max-length": 100 } });
    await follow(page, "Policies");
    await press(rowOf(page, "^cap"), "Edit");
    await sees(outlook(page), "It will apply to 1 queue: 'cap.a'.");
    await page.getByLabel("Definition").fill('{"max-length": -1}');
    await sees(outlook(page), "-1 is negative");
    await page.getByLabel("Definition").fill('{"max-length": 3}');
    await sees(outlook(page), "6 messages will leave 'cap.a' at once, and be dropped for good.");
    assert.equal(await depth("cap.a"), 9);
    await confirm(page, "Save policy");
    await until(async () => (await depth("cap.a")) === 3);

    await press(rowOf(page, "^cap"), "Edit");
    await sees(outlook(page), "It will apply to");
    await api("DELETE", ["policies", "/", "cap"]);
    await press(page, "Save policy");
    await sees(page, "It has been deleted meanwhile");
    assert.ok(!(await api("GET", ["policies"])).some((p) => p.name === "cap"));
    await press(page, "Cancel");

    await api("PUT", ["policies", "/", "cap"], { pattern: "^cap\\.", definition: { "max-length": 100 } });
    await press(rowOf(page, "^cap"), "Delete");
    await sees(outlook(page), "It will stop applying to 1 queue: 'cap.a'.");
    await confirm(page, "Delete policy");
    assert.equal((await api("GET", ["queues", "/", "cap.a"])).policy, undefined);
    await api("DELETE", ["queues", "/", "cap.a"]);
  }),

  "mends a bridge's password, unseen, and loses none of what waits": scenario(async (page, channel) => {
    const { host } = new URL(process.env.AMQP_URL);
    await follow(page, "Bridges");
    await press(page, "Add bridge");
    await page.getByLabel("Target broker").fill(`amqp://guest:wr%40ng@${host}/`);
    assert.equal(await page.getByLabel("Target broker").inputValue(), `amqp://${host}/`);
    assert.equal(await page.getByLabel("Target password").getAttribute("type"), "password");
    await confirm(page, "Add bridge", { Name: "news", Source: "/topic/news", Target: "/queue/news" });
    for (let n = 0; n < 40; n++) channel.publish("amq.topic", "news", Buffer.from("x"), { persistent: true });
    await sees(page, "Waiting40 messages");
    await press(page, "Delete");
    await sees(outlook(page), "40 messages will be deleted with its subscription");
    await press(page, "Cancel");

    await press(page, "Edit");
    await sees(outlook(page), "40 messages will stay in its subscription");
    await confirm(page, "Save bridge", { "Target password": "guest" });
    await sees(page, "Forwarded40 messages");
    await press(page, "Stop");
    await sees(page, "stopped");
    await press(page, "Edit");
    await confirm(page, "Save bridge", { "Other settings": '{"notes": "kept"}' });
    await sees(page, "Noteskept");
    await press(page, "Start");
    channel.publish("amq.topic", "news", Buffer.from("x"), { persistent: true });
    await until(async () => (await depth("news")) === 41);
    await api("DELETE", ["bridges", "news"]);
    await api("DELETE", ["queues", "/", "news"]);
  }),

  "delivers one message now, moves all, and retries a bridge that has failed": scenario(async (page, channel) => {
    for (const queue of ["early", "odd"]) await channel.assertQueue(queue);
    channel.sendToQueue("early", Buffer.from("x"), { persistent: true, headers: { "x-delay": 3_600_000, text: "a\0b" } });
    await channel.waitForConfirms();
    await open(page, "queues", "/", "early");
    await press(page, "Deliver this now");
    await confirm(page, "Deliver 1 message");
    await press(page, "Move all");
    await confirm(page, "Move 1 message", { "To the queue": "odd" });
    assert.deepEqual([await depth("early"), await depth("odd")], [0, 1]);

    await api("PUT", ["bridges", "odd"], { source: { destination: "/queue/odd" }, target: { url: process.env.STOMP_URL, destination: "/queue/early" } });
    await follow(page, "Bridges");
    await sees(page, "Try again"); // STOMP cannot carry the NUL
    await until(async () => (await channel.checkQueue("odd")).messageCount === 1);
    await channel.purgeQueue("odd");
    await send(channel, "odd", 1);
    await press(page, "Try again");
    await until(async () => (await depth("early")) === 1);
    await api("DELETE", ["bridges", "odd"]);
    await api("DELETE", ["queues", "/", "early"]);
  }),

  "offers every error of a queue, and points out one that only fails": scenario(async (page, channel) => {
    await channel.assertQueue("runs", { arguments: { "x-max-deliveries": 1, "x-error-queue": "runs.failed" } });
    await send(channel, "runs", 300);
    await channel.consume("runs", (m) => m && fail(channel, m, ["First", "Second", "Third"][Math.floor(m.content.toString() / 100)]));
    await channel.assertQueue("flaky", { arguments: { "x-redelivery-delay": "1h" } });
    await send(channel, "flaky", 4);
    await channel.consume("flaky", (m) => m && channel.nack(m));
    await channel.assertQueue("work");
    await channel.assertQueue("work.later", { arguments: { "x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work" } });
    await send(channel, "work.later", 1);
    await until(async () => (await depth("runs.failed")) === 300 && (await depth("work")) === 1);

    await follow(page, "Queues");
    await sees(rowOf(page, "flaky"), "Failing");
    await sees(rowOf(page, /^work[^.]/), "No consumers");
    await follow(page, "runs.failed");
    for (const error of ["First", "Second", "Third"]) await page.getByRole("button", { name: `${error} 100` }).waitFor();
    for (const queue of ["runs", "runs.failed", "flaky", "work"]) await api("DELETE", ["queues", "/", queue]);
  }),
};
