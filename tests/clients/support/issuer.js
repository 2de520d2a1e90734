// An OAuth 2.1 authorization server on loopback, whose one user consents to everything.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import { exportJWK, generateKeyPair, SignJWT } from "jose";

export const USER = "alice";

export class Issuer {
  #server = createServer((request, response) => this.#answer(request, response));
  #grants = new Map();
  #keys;

  async start() {
    this.#keys = await generateKeyPair("ES256");
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.#server.address().port}`;
  }

  stop() {
    this.#server.close().closeAllConnections();
  }

  async #answer(request, response) {
    const { pathname, searchParams } = new URL(request.url, this.url);
    const body = await text(request);
    const json = (status, value) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    try {
      switch (pathname) {
        case "/.well-known/oauth-authorization-server":
          return json(200, this.#metadata());
        case "/jwks":
          return json(200, { keys: [{ ...(await exportJWK(this.#keys.publicKey)), kid: "only", alg: "ES256" }] });
        case "/register":
          return json(201, { ...JSON.parse(body), client_id: randomUUID() });
        case "/authorize":
          return response.writeHead(302, { location: this.#authorize(searchParams) }).end();
        case "/token":
          return json(200, await this.#token(new URLSearchParams(body)));
        default:
          return json(404, {});
      }
    } catch (error) {
      json(400, { error: "invalid_request", error_description: error.message });
    }
  }

  #metadata() {
    return {
      issuer: this.url,
      authorization_endpoint: `${this.url}/authorize`,
      token_endpoint: `${this.url}/token`,
      registration_endpoint: `${this.url}/register`,
      jwks_uri: `${this.url}/jwks`,
      response_types_supported: ["code"],
      code_challenge_methods_supported: ["S256"],
      token_endpoint_auth_methods_supported: ["none"],
    };
  }

  #authorize(request) {
    const code = randomUUID();
    this.#grants.set(code, request);
    return `${request.get("redirect_uri")}?${new URLSearchParams({ code, iss: this.url })}`;
  }

  /** The audience and the scopes are what the client asked for, which it can only have learnt from berth. */
  async #token(request) {
    const grant = this.#grants.get(request.get("code"));
    const challenge = createHash("sha256").update(request.get("code_verifier")).digest("base64url");
    assert.equal(challenge, grant.get("code_challenge"));
    const claims = { iss: this.url, sub: USER, aud: grant.get("resource"), scope: grant.get("scope") };
    const token = new SignJWT(claims).setProtectedHeader({ alg: "ES256", kid: "only" }).setExpirationTime("1h");
    return { access_token: await token.sign(this.#keys.privateKey), token_type: "Bearer", expires_in: 3600 };
  }
}
