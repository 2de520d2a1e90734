// A remote server that each user calls with a token of their own.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Browser } from "../support/browser.js";
import { textOf } from "./front.js";
import { startMock, STATELESS, VERSIONS } from "./mock.js";

export function testUsers(front, issuer) {
  for (const version of VERSIONS) {
    test(`a ${version} server is read with the shared token, and called with each user's own`, async (t) => {
      const mock = await startMock(t, version);
      await front.admin("PUT", "/tenants/acme/secrets/SHARED", { value: "shared\n" });
      await front.admin("PUT", "/tenants/acme/secrets/EXCHANGER", { value: issuer.secret });
      const exchange = { grant: "token_exchange", client_id: "exchanger", client_secret: "EXCHANGER" };
      const server = await front.proxy(mock.endpoint, {
        server: { auth: "oauth" },
        allowed_hosts: [mock.url],
        secrets: ["SHARED"],
        config: { bearer_secret: "SHARED" },
        user_credentials: [{ name: "far", origin: mock.url, ...exchange }],
      });
      const tokensSent = () => new Set(mock.requests.splice(0).map(({ headers }) => headers.authorization));
      assert.deepEqual(tokensSent(), new Set(["Bearer shared"]));

      for (const user of ["ada", "grace", "ada"]) {
        const key = await issuer.tokenFor(new Browser(user), server.url.href);
        assert.equal(textOf(await server.call({}, { key })), "{}");
        assert.ok(!JSON.stringify(mock.requests).includes(key));
        const owners = [...tokensSent()].map((header) => issuer.ownerOf(header.replace("Bearer ", "")));
        assert.deepEqual(new Set(await Promise.all(owners)), new Set([user]));
      }
      // A user's second token leads to the session of their first.
      assert.equal(mock.sessions.size, version === STATELESS ? 0 : 2);
    });
  }
}
