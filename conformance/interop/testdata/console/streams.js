// What an operator sees of a stream.
import assert from "node:assert/strict";
import amqp from "amqplib";
import { api, confirm, open, press, scenario, sees } from "./rig.js";

export const scenarios = {
  "shows a stream's messages and readers, and forgets a reader": scenario(async (page) => {
    await api("PUT", ["queues", "/", "journal"], { arguments: { "x-queue-type": "stream" } });
    const connection = await amqp.connect(process.env.AMQP_URL);
    const channel = await connection.createConfirmChannel();
    const { consumerTag } = await channel.consume("journal", () => {}, { arguments: { "x-stream-consumer": "audit" } });
    await channel.cancel(consumerTag);
    for (const body of ["opened", "closed"]) channel.sendToQueue("journal", Buffer.from(body));
    await channel.waitForConfirms();
    await connection.close();

    await open(page, "queues", "/", "journal");
    await sees(page, "Next offset2");
    await sees(page, "closed");
    assert.equal(await page.getByRole("button", { name: /Delete all|Move all/ }).count(), 0);
    assert.equal(await page.getByText("has no consumers").count(), 0);
    await press(page, "Consumers");
    await sees(page.getByRole("row", { name: /audit/ }), "audit02");
    await press(page, "Forget");
    await confirm(page, "Forget reader");
    assert.deepEqual(await api("GET", ["queues", "/", "journal", "readers"]), []);
    await api("DELETE", ["queues", "/", "journal"]);
  }),
};
