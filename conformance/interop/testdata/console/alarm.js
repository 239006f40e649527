// The console of a broker whose disk alarm is on.
import assert from "node:assert/strict";
import { run } from "../scenarios.js";
import { api, browser, confirm, depth, follow, open, press, scenario, sees } from "./rig.js";

try {
  await run("playwright-core", {
    "shows the alarm and who is blocked, and refuses to publish": scenario(async (page, channel, connection) => {
      connection.on("error", () => {});
      await api("PUT", ["queues", "/", "held"], {});
      channel.sendToQueue("held", Buffer.from("x"));
      await sees(page, "Publishers are held.");
      await open(page, "queues", "/", "held");
      await follow(page, "Publish here");
      await press(page, "Publish");
      await sees(page.getByRole("alert"), "Publishers are held back");
      assert.equal(await depth("held"), 0);

      await follow(page, "Connections");
      await sees(page.locator("tbody"), "blocked");
      await page.locator("tbody a").click();
      await press(page, "Close connection");
      await confirm(page, "Close connection");
      await sees(page, "No client is connected");
    }),
  });
} finally {
  await browser.close();
}
