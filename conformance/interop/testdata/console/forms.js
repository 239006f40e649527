// Forms start from what exists, and send what was typed.
import assert from "node:assert/strict";
import { once } from "node:events";
import { OPERATOR, addUser, api, confirm, connectAs, depth, follow, logIn, open, outlook, press, rowOf, scenario, sees } from "./rig.js";

export const scenarios = {
  "publishes a double as a double, once for two clicks, and tells of a duplicate": scenario(async (page, channel) => {
    await channel.assertQueue("once");
    await open(page, "queues", "/", "once");
    await follow(page, "Publish here");
    await page.getByLabel("Headers").fill('{"price": 10.0, "x-dedup-id": "a"}');
    await press(page, "Publish");
    await sees(page, "Published to once");
    await press(page, "Send it once more");
    await sees(page, "The message was not stored. It is a duplicate");
    await page.getByLabel("Headers").fill("");
    await page.getByRole("button", { name: "Publish", exact: true }).dblclick({ delay: 100 });
    await sees(page, "Published to once");
    await press(page, "Publish");
    assert.equal(await depth("once"), 2);
    assert.equal((await api("GET", ["queues", "/", "once", "messages", "count"], undefined, { selector: "price / 4 = 2.5" })).messages, 1);
    await api("DELETE", ["queues", "/", "once"]);
  }),

  "keeps a draft and an open form when the login ends": scenario(async (page) => {
    const endLogin = () => page.evaluate(() => fetch("api/login", { method: "DELETE", headers: { Authorization: `Bearer ${localStorage["cairn.token"]}` } }));
    await follow(page, "Publish");
    await page.getByLabel("Body").fill("a long letter");
    await endLogin();
    await page.locator(".shell form").evaluate((form) => form.requestSubmit()); // another request may have found the end first
    await sees(page, "Your login has ended");
    await page.reload();
    await logIn(page, OPERATOR);
    assert.equal(await page.getByLabel("Body").inputValue(), "a long letter");

    await follow(page, "Queues");
    await press(page, "Add queue");
    await page.getByLabel("Name", { exact: true }).fill("typed ");
    await page.getByLabel("Deliveries at most").fill("3");
    await page.getByLabel("Other arguments").fill('{"max-length": 3}');
    await endLogin();
    await sees(page, "Your login has ended");
    await logIn(page, OPERATOR);
    await press(page.getByRole("dialog"), "Add queue");
    await sees(page, "The argument 'max-length' would do nothing: here it is spelled 'x-max-length'.");
    await confirm(page, "Add queue", { "Other arguments": "" });
    assert.deepEqual((await api("GET", ["queues", "/", "typed"])).arguments, { "x-max-deliveries": 3 });
    await api("DELETE", ["queues", "/", "typed"]);
  }),

  "shows a user's permission before replacing it, and offers to close its connections": scenario(async (page) => {
    const app = { name: "app", password: "old" };
    await addUser(app, []);
    await api("PUT", ["permissions", "/", "app"], { configure: "", write: "^app", read: "^app" });
    await follow(page, "Users");
    await press(page, "Add user");
    await page.getByLabel("Password").fill("secret");
    for (const [name, reason] of [["ops:eu", "has a colon"], ["team ", "ends with a space"], ["app", "exists already"]]) {
      await page.getByLabel("Name", { exact: true }).fill(name);
      await press(page, "Save user");
      await sees(page.getByRole("dialog"), reason);
    }
    await press(page, "Cancel");

    await press(page, "Grant permission");
    await page.getByRole("dialog").getByLabel("User").selectOption("app");
    await sees(page, "app has this permission in / already");
    await confirm(page, "Save permission", { Read: "^logs" });
    assert.deepEqual(await api("GET", ["permissions", "/", "app"]), { user: "app", vhost: "/", configure: "", write: "^app", read: "^logs" });
    await press(rowOf(page, /^app.*logs/), "Edit");
    await page.getByRole("dialog").getByLabel("Read").waitFor();
    await api("PUT", ["permissions", "/", "app"], { configure: "", write: "", read: "^logs" });
    await press(page, "Save permission");
    await sees(page, "It has been changed meanwhile");
    await press(page, "Cancel");

    let closed = once(await connectAs(app), "close");
    await press(rowOf(page, /^app.*Password/), "Edit");
    await page.getByLabel("Password", { exact: true }).fill("new");
    await page.getByLabel("Close its 1 open connection").check();
    await confirm(page, "Save user");
    await closed;

    closed = once(await connectAs({ ...app, password: "new" }), "close");
    await press(rowOf(page, /^app.*logs/), "Revoke");
    await sees(outlook(page), "1 connection will be closed.");
    await confirm(page, "Revoke");
    await closed;
    await press(rowOf(page, /^app.*Password/), "Delete");
    await confirm(page, "Delete user");
    assert.ok(!(await api("GET", ["users"])).some((u) => u.name === "app"));
  }),

  "offers a team's user only what it may do": scenario(async (page, channel) => {
    const team = { name: "team", password: "secret" };
    await addUser(team, ["management"]);
    await api("PUT", ["permissions", "/", "team"], { configure: "", write: "", read: "^team" });
    for (const queue of ["team.in", "other.in"]) await channel.assertQueue(queue, { exclusive: false, autoDelete: true });
    for (const queue of ["team.in", "other.in"]) await channel.consume(queue, () => {}, { consumerTag: `secret-${queue}` });
    await logIn(page, team);
    await follow(page, "Queues");
    await follow(page, "other.in");
    await sees(page, "You may not read this queue");
    await open(page, "queues", "/", "team.in");
    await sees(page, "This queue is empty");
    await press(page, "Consumers");
    await sees(page, "1 consumer of other users");
    assert.doesNotMatch(await page.locator("body").innerText(), /secret-|Delete|Publish|Users|Audit|Bridges/);
    for (const section of ["Queues", "Streams", "Exchanges", "Policies", "Virtual hosts"]) {
      await follow(page, section);
      await page.locator("main .card").first().waitFor();
      assert.equal(await page.getByRole("button", { name: /^(Add|Edit|Delete)/ }).count(), 0, section);
    }
    await press(page, "Log out");
    await page.getByLabel("Password").waitFor();
  }, { loggedIn: false }),
};
