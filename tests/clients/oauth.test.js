// The official clients, given only a server's URL, find its issuer, sign in and call a tool.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { auth, UnauthorizedError } from "@modelcontextprotocol/client";
import { auth as authV1, UnauthorizedError as UnauthorizedV1 } from "@modelcontextprotocol/sdk/client/auth.js";

import { call, modern, recordingFetch, v1 } from "./support/clients.js";
import { Daemon } from "./support/daemon.js";
import { Issuer, USER } from "./support/issuer.js";

const SETTINGS = { auth: "oauth", oauth: { scopes: ["notes"] } };

const [issuer, daemon] = [new Issuer(), new Daemon()];
let url, rivalUrl;

before(async () => {
  await issuer.start();
  await daemon.start("--oauth-issuer", issuer.url);
  url = await daemon.host("acme", "demo", SETTINGS);
  rivalUrl = await daemon.host("rival", "demo", SETTINGS);
});
after(async () => {
  issuer.stop();
  await daemon.stop();
});

/** The application's part: it stores what the client learns, and stands in for the browser. */
function application() {
  const stored = {};
  // The redirect is read and never followed, so nothing has to listen here.
  const redirectUrl = `${issuer.url}/callback`;
  return {
    stored,
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => stored.client,
    saveClientInformation: (client) => void (stored.client = client),
    tokens: () => stored.tokens,
    saveTokens: (tokens) => void (stored.tokens = tokens),
    codeVerifier: () => stored.verifier,
    saveCodeVerifier: (verifier) => void (stored.verifier = verifier),
    discoveryState: () => stored.discovery,
    saveDiscoveryState: (discovery) => void (stored.discovery = discovery),
    async redirectToAuthorization(authorization) {
      const response = await fetch(authorization, { redirect: "manual" });
      stored.callback = new URL(response.headers.get("location")).searchParams;
    },
  };
}

for (const [name, connect, finish, Unauthorized] of [
  ["2.x", modern, auth, UnauthorizedError],
  ["1.x", v1, authV1, UnauthorizedV1],
]) {
  test(`the ${name} client signs in, and its token is good for that server alone`, async (t) => {
    const authProvider = application();
    await assert.rejects(connect(t, url, { authProvider }), Unauthorized);
    const { code, iss } = Object.fromEntries(authProvider.stored.callback);
    assert.equal(await finish(authProvider, { serverUrl: url, authorizationCode: code, iss }), "AUTHORIZED");

    const caller = JSON.parse(await call(await connect(t, url, { authProvider }), "whoami"));
    assert.deepEqual([caller.issuer, caller.subject, caller.scopes], [issuer.url, USER, ["notes"]]);

    const wire = recordingFetch();
    await assert.rejects(connect(t, rivalUrl, { key: authProvider.stored.tokens.access_token, fetch: wire.fetch }));
    assert.equal(wire.exchanges.at(-1).status, 401);
  });
}
