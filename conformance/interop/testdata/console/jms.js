// What an operator sees of OpenWire and AMQP 1.0 clients.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import rhea from "rhea";
import { api, confirm, depth, open, press, scenario, sees, until } from "./rig.js";

const awaitDepth = (queue, messages) => until(async () => (await api("GET", ["queues"])).some((q) => q.name === queue && q.messages === messages));

export const scenarios = {
  "shows a Java client, and its poisoned text and map with their cause": scenario(async (page) => {
    const java = spawn("java", process.env.JAVA_ARGS.split("\n"), { stdio: ["pipe", "pipe", "inherit"] });
    const exited = once(java, "exit");
    let mapID;
    try {
      const [ids] = await Promise.race([once(createInterface(java.stdout), "line"), exited.then(() => assert.fail("Java has ended"))]);
      mapID = ids.split(" ")[1];
      await awaitDepth("ActiveMQ.DLQ", 2);
      await open(page, "connections");
      await page.getByRole("row", { name: /billing-1.*OpenWire/ }).getByRole("link").click();
      await sees(page, "Client idbilling-1");
      await sees(page.getByRole("region", { name: "Consumers" }), "invoices");
    } finally {
      java.stdin.end();
      await exited;
    }

    await open(page, "queues", "/", "ActiveMQ.DLQ");
    await sees(page, "Rechnung für Zoë 🧾");
    await page.getByLabel("Selector").fill(`JMSMessageID = '${mapID}'`);
    await press(page, "Find");
    await sees(page, `JMSMessageID${mapID}`);
    assert.match(await page.getByRole("alert").innerText(), /IllegalStateException: No tax rate for region <ZZ>[^]*It failed in invoices/);
    assert.deepEqual(JSON.parse(await page.locator("pre").innerText()), { cents: 1999, customer: "Zoë" });
    await press(page, "Replay this");
    await confirm(page, "Replay 1 message");
    assert.deepEqual([await depth("invoices"), await depth("ActiveMQ.DLQ")], [1, 1]);
    for (const queue of ["invoices", "ActiveMQ.DLQ"]) await api("DELETE", ["queues", "/", queue]);
  }),

  "shows an AMQP 1.0 client, and deletes one of two messages that share an id": scenario(async (page) => {
    const { hostname: host, port } = new URL(process.env.AMQP_URL);
    const connection = rhea.connect({ host, port, username: "guest", password: "guest", container_id: "scanner-7", reconnect: false });
    try {
      const sender = connection.open_sender("readings");
      await once(sender, "sendable");
      for (const body of ["first scan", "second scan"]) sender.send({ message_id: "scan-1", durable: true, body });
      await awaitDepth("readings", 2);
      await open(page, "connections");
      await page.getByRole("row", { name: /scanner-7.*AMQP 1.0/ }).getByRole("link").click();
      await sees(page, "Container idscanner-7");
    } finally {
      connection.close();
    }

    await open(page, "queues", "/", "readings");
    await page.locator("summary", { hasText: "second scan" }).click();
    await press(page, "Delete this");
    await confirm(page, "Delete 1 message");
    const { messages } = await api("GET", ["queues", "/", "readings", "messages"]);
    assert.deepEqual(messages.map((m) => m.payload), ["first scan"]);
    await api("DELETE", ["queues", "/", "readings"]);
  }),
};
