// The console of a cluster, through the follower "b", while the other nodes fail.
import assert from "node:assert/strict";
import { run } from "../scenarios.js";
import { OPERATOR, api, browser, confirm, follow, logIn, press, rowOf, scenario, sees } from "./rig.js";

const [a, , c] = process.env.NODE_PIDS.split(" ").map(Number);

try {
  await run("playwright-core", {
    "shows a cluster's roles and lag, and the node that is down": scenario(async (page) => {
      process.kill(c, "SIGSTOP");
      await api("PUT", ["queues", "/", "before"], {});
      await sees(page, "The leader does not hear from c.");
      const rows = await page.getByRole("row").allInnerTexts();
      assert.match(rows.join("\n"), /Entries behind\s+a\s+leader\s+Reachable[^]*b\s+follower\s+Reachable[^]*c\s+follower\s+Unreachable\s+\S+\s+[1-9]/);
      process.kill(c, "SIGCONT");
      await page.getByText("does not hear from").waitFor({ state: "detached" });
    }),

    "keeps an open form through a failover": scenario(async (page, _channel, connection) => {
      connection.on("error", () => {});
      await follow(page, "Queues");
      await press(page, "Add queue");
      await page.getByLabel("Name", { exact: true }).fill("after");
      process.kill(a, "SIGKILL");
      await sees(page, "Your login has ended");
      await logIn(page, OPERATOR);
      await confirm(page, "Add queue");
      assert.deepEqual((await api("GET", ["queues"])).map((q) => q.name), ["after", "before"]);
      await follow(page, "Overview");
      await sees(rowOf(page, /^a/), "Unreachable");
    }),

    "names the nodes that are down when the majority is lost": scenario(async (page, _channel, connection) => {
      connection.on("error", () => {});
      await sees(page, "Message rates");
      process.kill(c, "SIGKILL");
      await sees(page, /has no leader.*cannot reach a, c\. This is how things stood/);
      await page.reload();
      await sees(page.getByRole("alert"), /has no leader.*cannot reach a, c/);
    }),
  });
} finally {
  await browser.close();
}
