// Real OpenID providers on loopback, by the package oidc-provider.
import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const SCOPE = "cairn.configure:*/* cairn.write:*/*/* cairn.read:*/*/* cairn.tag:management";

export const newKey = () => ({ ...generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }), kid: "one" });

/**
 * @typedef {{audience?: string, seconds?: number}} Wish
 * @param {string} issuer
 * @param {object} key
 * @param {number} port 0 for one that only claims to be the issuer
 * @returns {Promise<{token: (wish?: Wish) => Promise<string>, stop: () => void}>}
 */
export async function startProvider(issuer, key, port = 0) {
  const provider = new Provider(issuer, {
    jwks: { keys: [key] },
    clients: [
      { client_id: "worker", client_secret: "secret", grant_types: ["client_credentials"], response_types: [], redirect_uris: [] },
      { client_id: "console", client_secret: "console-secret", redirect_uris: [`${process.env.CONSOLE_URL}/`] },
    ],
    pkce: { required: () => true },
    claims: { openid: ["sub"], profile: ["groups"] },
    conformIdTokenClaims: false,
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: sub === "olga" ? ["operators"] : [] }) }),
    extraTokenClaims: () => ({ groups: Array.from({ length: 400 }, (_, i) => `a-company-has-many-groups-${i}`) }),
    ttl: { ClientCredentials: (context) => Number(context.query.seconds) },
    features: {
      clientCredentials: { enabled: true },
      resourceIndicators: { getResourceServerInfo: (_, resource) => ({ scope: SCOPE, audience: resource.slice("urn:".length), accessTokenFormat: "jwt" }) },
    },
  });
  const server = createServer(provider.callback()).listen(port, "127.0.0.1");
  await once(server, "listening");
  return {
    async token({ audience = "cairn", seconds = 3600 } = {}) {
      const response = await fetch(`http://127.0.0.1:${server.address().port}/token?seconds=${seconds}`, {
        method: "POST",
        headers: { Authorization: `Basic ${btoa("worker:secret")}` },
        body: new URLSearchParams({ grant_type: "client_credentials", scope: SCOPE, resource: `urn:${audience}` }),
      });
      const answer = await response.json();
      assert.ok(answer.access_token, JSON.stringify(answer));
      return answer.access_token;
    },
    stop: () => server.close().closeAllConnections(),
  };
}
