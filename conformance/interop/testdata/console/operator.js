// What an operator does.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { mailbox } from "../scenarios.js";
import { OPERATOR, addUser, api, confirm, depth, fail, follow, logIn, open, prepare, press, scenario, sees } from "./rig.js";

const SECTIONS = [
  "overview", "trace", "publish", "queues", "streams", "subscriptions", "schedules", "exchanges",
  "connections", "bridges", "transactions", "policies", "vhosts", "users", "audit",
];

async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; !(await locator.evaluate((element) => element === document.activeElement)); presses++) {
    assert.ok(presses < 50, `Tab does not reach ${locator}`);
    await page.keyboard.press("Tab");
  }
}

export const scenarios = {
  "finds a poison message, reads its error, replays it and sees it consumed, by keyboard": scenario(async (page, channel) => {
    await logIn(page, { ...OPERATOR, password: "wrong" });
    await page.getByRole("alert").waitFor();
    await logIn(page, OPERATOR);
    await sees(page, "has no queues yet");

    let mended = false;
    const done = mailbox();
    await channel.assertQueue("orders", { arguments: { "x-max-deliveries": 2, "x-error-queue": "orders.failed" } });
    await channel.consume("orders", (message) => {
      if (!mended) return fail(channel, message, "UnknownPostcode: ZZ9 9ZZ");
      channel.ack(message);
      done.put(message.content.toString());
    });
    const body = '{"order":9007199254740993,"postcode":"ZZ9 9ZZ"}';
    channel.sendToQueue("orders", Buffer.from(body), { persistent: true, correlationId: "basket-7" });

    await sees(page, "orders.failed holds 1 failed message");
    await sees(page, "failed in orders: UnknownPostcode: ZZ9 9ZZ");
    await tabTo(page, page.getByRole("link", { name: "Read and replay" }));
    await page.keyboard.press("Enter");
    assert.match(await page.getByRole("alert").innerText(), /UnknownPostcode: ZZ9 9ZZ\s+It failed in orders .*used up its deliveries/);
    assert.equal(await page.locator("pre").innerText(), '{\n  "order": 9007199254740993,\n  "postcode": "ZZ9 9ZZ"\n}');
    await sees(page, "JMSCorrelationIDbasket-7");

    mended = true;
    await tabTo(page, page.getByRole("button", { name: "Replay all" }));
    await page.keyboard.press("Enter");
    await tabTo(page, page.getByRole("button", { name: "Replay 1 message" }));
    await page.keyboard.press("Enter");
    assert.equal(await done.take(), body);
    await sees(page, "Replayed 1 message.");
    await sees(page, "This queue is empty");
    await open(page, "queues", "/", "orders");
    await press(page, "Activity");
    await sees(page.getByRole("region", { name: "Since the broker started" }), "Acked1");
    await follow(page, "Overview");
    await sees(page, "Nothing needs attention");
  }, { loggedIn: false }),

  "sees when a schedule is due, fires it and cancels it": scenario(async (page, channel) => {
    await channel.assertQueue("reports");
    channel.sendToQueue("reports", Buffer.from("yearly"), { headers: { AMQ_SCHEDULED_CRON: "30 9 1 7 *" } });
    await channel.waitForConfirms();

    await open(page, "queues", "/", "reports");
    await sees(page, /due \d{4}-0[67]-\d\d/);
    await press(page, "Deliver all now");
    await confirm(page, "Deliver 1 message");
    await sees(page, "Made 1 message due.");
    assert.equal((await channel.get("reports", { noAck: true })).content.toString(), "yearly");
    await press(page, "Refresh");
    await press(page, "Delete this");
    await confirm(page, "Delete 1 message");
    await sees(page, "This queue is empty");
  }),

  "pages through messages, and replays and deletes only what was chosen": scenario(async (page, channel) => {
    await channel.assertQueue("mail", { arguments: { "x-max-deliveries": 1, "x-error-queue": "mail.failed" } });
    for (let n = 0; n < 30; n++) channel.sendToQueue("mail", Buffer.from(`letter ${n}`), { headers: { n } });
    await channel.waitForConfirms();
    for (let n = 0; n < 30; n++) fail(channel, await channel.get("mail"), n < 10 ? "Can't connect" : "Bounced");
    await channel.waitForConfirms();

    await open(page, "queues", "/", "mail.failed");
    await sees(page, "The first 25 messages");
    await press(page, "Show more");
    await sees(page, "letter 29");
    assert.equal(await page.locator(".message").count(), 30);

    await press(page, "Can't connect 10");
    await press(page, "Replay matches");
    await confirm(page, "Replay 10 messages");
    await sees(page, "No message matches");
    assert.deepEqual([await depth("mail"), await depth("mail.failed")], [10, 20]);

    await page.keyboard.press("/");
    await page.keyboard.press("Control+A");
    await page.keyboard.type("n >\n");
    assert.match(await page.getByRole("alert").innerText(), /selector at position 4/);
    await page.getByLabel("Selector").fill("n >= 25");
    await press(page, "Find");
    await press(page, "Delete matches");
    await sees(page, "5 ready messages will be deleted.");
    await page.keyboard.press("Enter"); // the focus starts on Cancel
    await page.getByRole("dialog").waitFor({ state: "detached" });
    assert.equal(await depth("mail.failed"), 20);
    await press(page, "Delete matches");
    await confirm(page, "Delete 5 messages");

    await page.getByLabel("Selector").fill("");
    await page.locator("summary", { hasText: "letter 12" }).click();
    await press(page, "Delete this");
    await confirm(page, "Delete 1 message");
    const { messages } = await api("GET", ["queues", "/", "mail.failed", "messages"]);
    assert.deepEqual(messages.map((m) => m.headers.n), [10, 11, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24]);
  }),

  "points out a full error queue, and a queue that nobody reads": scenario(async (page, channel) => {
    await channel.assertQueue("print.failed", { arguments: { "x-max-length": 0, "x-overflow": "reject-publish" } });
    await channel.assertQueue("print", { arguments: { "x-error-queue": "print.failed" } });
    await channel.assertQueue("mail.later", { arguments: { "x-message-ttl": 86_400_000, "x-dead-letter-exchange": "" } });
    for (const queue of ["mail.later", "print"]) channel.sendToQueue(queue, Buffer.from("x"));
    await channel.waitForConfirms();
    channel.reject(await channel.get("print"), false);

    const findings = page.getByRole("region", { name: "Needs attention" });
    await sees(findings, "print cannot hand over 1 failed message");
    await sees(findings, "mail has no consumers");
    assert.doesNotMatch(await findings.innerText(), /mail\.later/);
    await follow(findings.getByRole("listitem").filter({ hasText: "print" }), "Open queue");
    await sees(page, "Make room in print.failed");
  }),

  "downloads the whole of a body that it shows only the start of": scenario(async (page, channel) => {
    const body = Buffer.from(Array.from({ length: 100_000 }, (_, i) => 255 - (i % 251)));
    await channel.assertQueue("scans");
    channel.sendToQueue("scans", body);
    await channel.waitForConfirms();
    await open(page, "queues", "/", "scans");
    await sees(page, "ff fe fd fc");
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download body")]);
    assert.ok(body.equals(await readFile(await download.path())));
  }),

  "searches, sorts and pages the queues, and keeps the focus through a refresh": scenario(async (page, channel) => {
    for (let n = 10; n < 65; n++) await channel.assertQueue(`shard.${n}`, { durable: false, exclusive: true });
    channel.sendToQueue("shard.33", Buffer.from("x"));
    await channel.waitForConfirms();
    await follow(page, "Queues");
    await page.getByLabel("Search queues").fill("shard.");
    await sees(page, /^55 of \d+ queues/);
    await press(page, "Next");
    await sees(page, "shard.64");
    await press(page, "Ready");
    await sees(page.locator("tbody tr").first(), "shard.33");

    await page.getByRole("link", { name: "shard.33" }).focus();
    for (const text of ["y", "z"]) channel.sendToQueue("shard.20", Buffer.from(text));
    await sees(page.locator("tbody tr").first(), "shard.20");
    assert.equal(await page.evaluate(() => document.activeElement.textContent), "shard.33");
  }),

  "declares, binds, publishes, and sets a policy and a user": scenario(async (page, channel) => {
    await follow(page, "Queues");
    await press(page, "Add queue");
    await confirm(page, "Add queue", { Name: "audit/eu #1?" });
    await follow(page, "Exchanges");
    await press(page, "Add exchange");
    await confirm(page, "Add exchange", { Name: "events" });
    await press(page, "Add binding");
    await confirm(page, "Add binding", { Named: "audit/eu #1?", "Routing key": "user.*" });

    await follow(page, "Publish here");
    await page.getByLabel("Body").fill("joined");
    await page.getByLabel("Headers").fill('{"region": "eu"}');
    await press(page, "Publish");
    await sees(page, "reached no queue");
    await page.getByLabel("Queue or routing key").fill("user.joined");
    await press(page, "Publish");
    await sees(page, "Published to events");
    const { content, properties } = await channel.get("audit/eu #1?", { noAck: true });
    assert.deepEqual([content.toString(), properties.headers, properties.deliveryMode], ["joined", { region: "eu" }, 2]);

    await follow(page, "Policies");
    await press(page, "Add policy");
    await page.getByLabel("Name").fill("retries");
    await page.getByLabel("Pattern").fill("^audit");
    await page.getByLabel("Definition").fill('{"max-delivries": 3}');
    await press(page, "Save policy");
    await sees(page.getByRole("dialog").getByRole("alert"), "max-delivries");
    await confirm(page, "Save policy", { Definition: '{"redelivery-delay": "90s"}' });
    await open(page, "queues", "/", "audit/eu #1?");
    await press(page, "Settings");
    await sees(page, "redelivery-delay1 min 30 s");
    await press(page, "Bindings");
    await press(page, "Remove");
    await confirm(page, "Remove binding");
    assert.deepEqual(await api("GET", ["exchanges", "/", "events", "bindings", "source"]), []);
    await press(page, "Delete queue");
    await confirm(page, "Delete queue");
    assert.ok(!(await api("GET", ["queues"])).some((q) => q.name.startsWith("audit")));

    await follow(page, "Users");
    await press(page, "Add user");
    await page.getByLabel("monitoring").check();
    await confirm(page, "Save user", { Name: "watcher", Password: "secret" });
    assert.deepEqual((await api("GET", ["users", "watcher"])).tags, ["monitoring"]);
    await sees(page.getByRole("table"), "watcher");
    await press(page, "Grant permission");
    await page.getByRole("dialog").getByRole("combobox").selectOption("watcher");
    await confirm(page, "Save permission", { Write: "^logs" });
    assert.equal((await api("GET", ["permissions", "/", "watcher"])).write, "^logs");
  }),

  "commits a prepared transaction, and runs a bridge": scenario(async (page, channel, connection) => {
    await channel.assertQueue("ledger");
    await channel.assertQueue("ledger.copy");
    await prepare(connection, "transfer/1", "ledger");
    await follow(page, "Transactions");
    await press(page, "Commit");
    await confirm(page, "Commit");
    await sees(page, "No transaction is in doubt");
    assert.equal(await depth("ledger"), 1);

    await follow(page, "Bridges");
    await press(page, "Add bridge");
    await confirm(page, "Add bridge", { Name: "copy", Source: "/queue/ledger", Target: "/queue/ledger.copy" });
    await sees(page, "Forwarded1 message");
    await press(page, "Stop");
    await sees(page, "stopped");
    await press(page, "Delete");
    await confirm(page, "Delete bridge");
    await sees(page, "No bridges");
    assert.equal(await depth("ledger.copy"), 1);
  }),

  "adds a bridge that keeps keys, and is told what deleting it destroys": scenario(async (page, channel) => {
    await follow(page, "Bridges");
    await press(page, "Add bridge");
    await page.getByLabel("keep each message's routing key").check();
    await confirm(page, "Add bridge", { Name: "keys", Source: "/topic/unsent.#", Target: "/exchange/amq.direct" });
    await sees(page, "with each message's routing key");
    channel.publish("amq.topic", "unsent.a", Buffer.from("waits"));
    await sees(page, "no queue takes messages for /exchange/amq.direct/unsent.a");
    await press(page, "Delete");
    await sees(page, "1 message will be deleted with its subscription");
    await confirm(page, "Delete bridge");
    await sees(page, "No bridges");
  }),

  "marks old figures while the broker is silent, and asks again when the login ends": scenario(async (page) => {
    const clerk = { name: "clerk", password: "first" };
    await addUser(clerk, ["management"]);
    await logIn(page, clerk);
    await sees(page, "Message rates");
    assert.equal(await page.getByRole("link", { name: "Users" }).count(), 0);
    await open(page, "users");
    await sees(page, "Not allowed");
    await open(page, "queues", "/", "missing");
    await sees(page, "Not found");

    await follow(page, "Queues");
    await sees(page, "mail.failed");
    await page.context().setOffline(true);
    await sees(page, "The broker does not answer. This is how things stood at");
    await sees(page, "mail.failed");
    await page.context().setOffline(false);

    await api("PUT", ["users", "clerk"], { password: "second" });
    await sees(page, "Your login has ended");
    await logIn(page, { ...clerk, password: "second" });
    await sees(page, "mail.failed");
    await press(page, "Log out");
    await page.getByLabel("Password").waitFor();
    assert.deepEqual(await page.evaluate(() => Object.keys({ ...localStorage, ...sessionStorage })), []);
  }, { loggedIn: false }),

  "fits every page on a narrow screen": scenario(async (page) => {
    await page.setViewportSize({ width: 360, height: 720 });
    await press(page, "Menu");
    await follow(page, "Queues");
    for (const path of [...SECTIONS.map((id) => [id]), ["queues", "/", "mail.failed"]]) {
      await open(page, ...path);
      await page.locator("main .card").first().waitFor();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth), 0, `${path}`);
    }
  }),
};
