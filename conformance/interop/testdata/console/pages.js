// The pages for vhosts, traces, subscriptions, schedules, connections and the audit trail, and the charts.
import assert from "node:assert/strict";
import { once } from "node:events";
import rhea from "rhea";
import { OPERATOR, api, confirm, connectAs, depth, fail, follow, open, outlook, press, rowOf, scenario, sees, send, until } from "./rig.js";

export const scenarios = {
  "tells a message's story across queues and a bridge": scenario(async (page, channel) => {
    await api("PUT", ["policies", "/", "traced"], { pattern: "^shop", definition: { "trace-window": "1h" } });
    await channel.assertQueue("shop", { arguments: { "x-max-deliveries": 1, "x-error-queue": "shop.failed" } });
    channel.sendToQueue("shop", Buffer.from("x"), { persistent: true, correlationId: "order-4711" });
    await channel.waitForConfirms();
    fail(channel, await channel.get("shop"), "NoStock");
    await api("PUT", ["bridges", "on"], { source: { destination: "/queue/shop.failed" }, target: { destination: "/queue/shop.far" } });
    await until(async () => (await api("GET", ["trace", "/"], undefined, { id: "order-4711" })).events.some((e) => e.event === "acked"));

    await follow(page, "Find a message");
    await sees(page, "Where did a message go?"); // a key that comes before the page would go to the last one
    await page.keyboard.press("/");
    await page.keyboard.type("unknown\n");
    await sees(page, "No trace of this id");
    await page.getByRole("searchbox").fill(" order-4711 ");
    await press(page, "Find");
    await sees(page, "shop.far");
    assert.match((await page.locator(".timeline li").allInnerTexts()).join(" ").replace(/\s+/g, " "),
      /Accepted from guest.*Failed in shop by guest NoStock.*Moved from shop to shop.failed: it used up.*Acked in shop.failed by the bridge on.*Queued in shop.far/);
    await api("DELETE", ["bridges", "on"]);
    await api("DELETE", ["queues", "/", "shop.far"]);
  }),

  "adds a vhost with a quota and a stream, deletes it, and finds that in the audit trail": scenario(async (page) => {
    await follow(page, "Virtual hosts");
    await press(page, "Add virtual host");
    await confirm(page, "Save virtual host", { Name: "tenant", "Queues at most": "1" });
    await follow(page, "Streams");
    await press(page, "Add stream");
    await page.getByRole("dialog").getByLabel("Virtual host").selectOption("tenant");
    await confirm(page, "Add stream", { Name: "events", "Keep messages for": "7D" });
    assert.deepEqual((await api("GET", ["queues", "tenant", "events"])).arguments, { "x-queue-type": "stream", "x-max-age": "7D" });
    await follow(page, "Streams");
    await sees(rowOf(page, "events"), "tenant");

    await follow(page, "Virtual hosts");
    await sees(rowOf(page, "tenant"), "1 of 1");
    await press(rowOf(page, "tenant"), "Edit");
    await page.getByLabel("Trace messages").check();
    await confirm(page, "Save virtual host", { "Queues at most": "", "Bytes at most": "4096" });
    assert.deepEqual((await api("GET", ["vhost-limits", "tenant"]))[0].value, { "max-bytes": 4096 });
    assert.ok((await api("GET", ["vhosts", "tenant"])).tracing);
    await press(rowOf(page, "tenant"), "Delete");
    await sees(outlook(page), "1 queue will be deleted.");
    await confirm(page, "Delete virtual host");
    assert.deepEqual((await api("GET", ["vhosts"])).map((v) => v.name), ["/"]);

    await follow(page, "Audit trail");
    await page.getByLabel("Action").fill("vhost.delete");
    await press(page, "Find");
    await until(async () => (await page.locator("tbody tr").count()) === 1);
    assert.match(await page.locator("tbody").innerText(), /operator[^]*vhost\.delete\s+tenant/);
  }),

  "lists a durable subscription by its name, and deletes it": scenario(async (page, channel) => {
    const { hostname: host, port } = new URL(process.env.AMQP_URL);
    const connection = rhea.connect({ host, port, username: "guest", password: "guest", container_id: "till-3", reconnect: false });
    await once(connection.open_receiver({ name: "prices", source: { address: "prices.eu", durable: 2, capabilities: ["topic"] } }), "receiver_open");
    connection.close();
    await once(connection, "connection_close");
    channel.publish("amq.topic", "prices.eu", Buffer.from("x"));
    await channel.waitForConfirms();

    await follow(page, "Subscriptions");
    await page.getByLabel("Search subscriptions").fill("till");
    await sees(rowOf(page, "prices"), "of till-3");
    await sees(rowOf(page, "prices"), "Away");
    await press(page, "Delete");
    await sees(outlook(page), "1 ready message will be deleted.");
    await confirm(page, "Delete subscription");
    assert.deepEqual(await api("GET", ["subscriptions"]), []);
  }),

  "lists schedules behind a backlog, and fires and deletes them": scenario(async (page, channel) => {
    await channel.assertQueue("jobs");
    await send(channel, "jobs", 30);
    channel.sendToQueue("jobs", Buffer.from("hourly"), { headers: { AMQ_SCHEDULED_DELAY: 3_600_000, AMQ_SCHEDULED_PERIOD: 3_600_000, AMQ_SCHEDULED_REPEAT: 5 } });
    await channel.waitForConfirms();
    await follow(page, "Schedules");
    await sees(rowOf(page, "hourly"), /Every 1\sh, 5 more times/);
    await press(rowOf(page, "hourly"), "Deliver now");
    await confirm(page, "Deliver 1 message");
    assert.equal(await depth("jobs"), 32);
    await press(rowOf(page, "hourly"), "Delete");
    await confirm(page, "Delete 1 message");
    await sees(page, "Nothing is scheduled");
    assert.equal(await depth("jobs"), 31);
    await api("DELETE", ["queues", "/", "jobs"]);
  }),

  "finds a connection by its client's name or its user, and closes it": scenario(async (page) => {
    const connection = await connectAs(OPERATOR, "invoicer");
    const closed = once(connection, "close");
    const channel = await connection.createConfirmChannel();
    await channel.assertQueue("own", { exclusive: true });
    await send(channel, "own", 2);
    await channel.consume("own", () => {});
    await open(page, "queues", "/", "own");
    await press(page, "Consumers");
    await sees(page, "invoicer");
    await follow(page, "Connections");
    for (const text of ["nobody", "INVOICER", "nobody", "operator"]) {
      await page.getByLabel("Search connections").fill(text);
      await sees(page, text === "nobody" ? "No connection matches" : /^1 of \d+ connections/);
    }
    assert.equal(await page.locator('td[data-label="Unacked"]').innerText(), "2");
    await page.locator("tbody a").click();
    await press(page, "Close connection");
    await sees(outlook(page), "2 messages will be deleted with the exclusive queue 'own'.");
    await confirm(page, "Close connection");
    await closed;
  }),

  "shows an alternate exchange that a policy gives": scenario(async (page, channel) => {
    await channel.assertExchange("picky", "direct");
    await api("PUT", ["policies", "/", "picky"], { pattern: "^picky$", "apply-to": "exchanges", definition: { "alternate-exchange": "amq.fanout" } });
    await open(page, "exchanges", "/", "picky");
    await sees(page, "What it cannot route goes to amq.fanout, by the policy picky");
    assert.equal(await page.getByText("reaches no queue").count(), 0);
  }),

  "warns of a broker that hangs, and keeps its charts through a reload, with a gap for the silence": scenario(async (page) => {
    const lines = page.getByRole("region", { name: "Queued messages" }).locator(".series-0 polyline");
    await lines.first().waitFor({ state: "attached" });
    process.kill(Number(process.env.BROKER_PID), "SIGSTOP");
    await sees(page, "The broker is slow to answer").finally(() => process.kill(Number(process.env.BROKER_PID), "SIGCONT"));
    await page.getByText("slow to answer").waitFor({ state: "detached" });

    await follow(page, "Policies");
    await page.reload();
    await page.evaluate(() => { // as if the broker had then been away for 45 s
      const key = Object.keys(sessionStorage).find((k) => k.includes("overview") && k.includes("operator"));
      const saved = JSON.parse(sessionStorage[key]);
      saved.value = saved.value.slice(-1).map((entry) => ({ ...entry, at: entry.at - 45_000 }));
      sessionStorage[key] = JSON.stringify(saved);
    });
    await follow(page, "Overview");
    await lines.nth(1).waitFor({ state: "attached" });
  }),
};
