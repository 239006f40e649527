// Single sign-on against a real provider: every protocol, the API, the command line and the console.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { base, browser, depth, press, sees } from "../console/rig.js";
import { run } from "../scenarios.js";
import { clients } from "./clients.js";
import { newKey, startProvider } from "./provider.js";

const issuer = process.env.ISSUER;
const key = newKey();
const provider = await startProvider(issuer, key, Number(new URL(issuer).port));
const good = await provider.token();

/** @param {string} token */
const expiry = (token) => JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString()).exp * 1000;

/** @param {(logIn: import("./clients.js").LogIn, name: string) => Promise<unknown>} body */
const withEach = (body) => Promise.all(Object.entries(clients).map(([name, logIn]) => body(logIn, name)));

/** @param {string} authorization */
const whoami = (authorization) => fetch(`${base}/api/whoami`, { headers: { Authorization: authorization } });

/** @type {(token: string, ...args: string[]) => Promise<{stdout: string}>} */
const cairn = (token, ...args) => promisify(execFile)(process.env.CAIRN, args, { env: { CAIRN_URL: base, CAIRN_TOKEN: token } });

/** @param {string} name */
async function signOn(name) {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(`${base}/#/queues`);
  await press(page, "Use single sign-on");
  await page.locator("[name=login]").fill(name);
  await page.locator("[name=password]").fill("any");
  await press(page, "Sign-in");
  await press(page, "Continue");
  return page;
}

try {
  await run("oidc-provider", {
    async "a client of each protocol logs in with a large token"() {
      assert.ok(good.length > 16 << 10);
      await withEach(async (logIn, name) => assert.ok(await logIn(good), name));
      assert.equal(await depth("signon"), Object.keys(clients).length);
    },

    async "the API takes a token as a bearer's and as a password"() {
      for (const authorization of [`Bearer ${good}`, `Basic ${btoa(`:${good}`)}`]) {
        assert.deepEqual(await (await whoami(authorization)).json(), { name: "worker", tags: ["management"] });
      }
    },

    async "the command line takes a token"() {
      await cairn(good, "send", "signon", "from the command line");
      assert.match((await cairn(good, "queues")).stdout, /signon/);
      await assert.rejects(cairn(await provider.token({ audience: "other" }), "queues"), /cannot log in with the token/);
    },

    async "bad tokens are refused everywhere"() {
      const bad = {
        expired: await provider.token({ seconds: 1 }),
        unsigned: `${Buffer.from('{"alg":"none"}').toString("base64url")}.${good.split(".")[1]}.`,
        "wrongly signed": await (await startProvider(issuer, newKey())).token(),
        "wrong audience": await provider.token({ audience: "other" }),
        "wrong issuer": await (await startProvider(`${issuer}/other`, key)).token(),
      };
      await sleep(Math.max(0, expiry(bad.expired) - Date.now() + 10));
      await Promise.all(Object.entries(bad).map(async ([why, token]) => {
        await withEach(async (logIn, name) => assert.equal(await logIn(token), null, `${name}: ${why}`));
        assert.equal((await whoami(`Bearer ${token}`)).status, 401, why);
      }));
    },

    async "a bad renewal is refused, and AMQP 1.0 goes on with the old token"() {
      const login = await clients["AMQP 1.0"](good);
      await assert.rejects(login.renew(await provider.token({ audience: "other" })), /403: the new token is refused/);
      await login.send();
    },

    async "a connection ends with its token, and a renewed one goes on"() {
      const short = await provider.token({ seconds: 8 });
      await withEach(async (logIn, name) => {
        const [left, renewed] = await Promise.all([logIn(short), logIn(short)]);
        await renewed.renew?.(good);
        await left.ended;
        assert.ok(Date.now() >= expiry(short), `${name} has ended early`);
        await Promise.race([renewed.send?.(), renewed.ended.then(() => assert.ok(!renewed.renew, `${name} has ended although it was renewed`))]);
      });
    },

    async "Chromium logs in to the console, and outlasts the provider"() {
      const [page, stranger] = await Promise.all([signOn("olga"), signOn("nobody")]);
      await sees(stranger, 'user "nobody" needs the tag');
      await page.getByRole("heading", { name: "Queues" }).waitFor();
      assert.equal(page.url(), `${base}/#/queues`);
      provider.stop();
      await page.reload();
      await sees(page, "olga");
      await sees(page, "signon");
      assert.ok(await clients["AMQP 0-9-1"](good));

      await stranger.goto(`${base}/?code=planted&state=planted`);
      await sees(stranger, "This login was not begun in this tab");
    },
  });
} finally {
  await browser.close();
}
process.exit(); // the clients are still connected
