// Security schemes, met by a granted secret, by the host, or by each user's own token.

import assert from "node:assert/strict";
import { before, test } from "node:test";

import { call, modern } from "../support/clients.js";
import { eventually } from "../support/programs.js";
import { petsDocument } from "./api.js";
import { connect, host, pluginPath, serverPath, setSecret } from "./hosting.js";

const KEY = "k3y/with+signs";

export function credentials({ company, daemon, api }) {
  before(() => Promise.all([setSecret(daemon, "token", "first-token"), setSecret(daemon, "PETS_KEY", KEY)]));

  test("a scheme takes the secret of its name, or the one that config names", async (t) => {
    const settings = { secrets: ["token", "PETS_KEY"], config: { "secret.key": "PETS_KEY" } };
    const { warnings } = await host(daemon, "secrets", petsDocument(api), settings);
    assert.doesNotMatch(warnings.join("\n"), /security scheme/);
    const client = await connect(t, daemon, "secrets");
    await call(client, "listPets");
    assert.equal(api.last.headers.authorization, "Bearer first-token");
    await call(client, "adopt");
    assert.equal(new URL(api.last.url, api.url).searchParams.get("api_key"), KEY);
    assert.equal(api.last.headers.authorization, undefined);

    await setSecret(daemon, "token", "second-token");
    await call(client, "listPets");
    assert.equal(api.last.headers.authorization, "Bearer second-token");
  });

  test("a key in the query shows in no result and no log", async (t) => {
    await host(daemon, "hidden", petsDocument(api), { secrets: ["PETS_KEY"], config: { "secret.key": "PETS_KEY" } });
    const client = await connect(t, daemon, "hidden");
    for (const answer of [
      (response, { url }) => response.writeHead(200, { link: `<${url}>; rel=next` }).end(url),
      (response) => response.writeHead(401).end(`${KEY} is wrong`),
      (response) => response.destroy(),
      // Nothing is dialled, since this origin is not allowed.
      (response, { url }) => response.writeHead(307, { location: `https://${new URL(api.url).host}${url}` }).end(),
    ]) {
      api.answerNext(answer);
      assert.doesNotMatch(JSON.stringify(await client.callTool({ name: "adopt", arguments: {} })), /k3y/);
    }
    assert.doesNotMatch(JSON.stringify(await daemon.admin("GET", `${pluginPath("hidden")}/logs`)), /k3y/);
    assert.doesNotMatch(daemon.program.output, /k3y/);
  });

  test("a secret that is not granted is not sent, nor is the caller's key", async (t) => {
    const { warnings } = await host(daemon, "bare", petsDocument(api), {}, { auth: "key" });
    assert.match(warnings.join("\n"), /scheme token has no secret.*secret\.token.*secret_headers or user_credentials/);
    const { key } = await daemon.newKey("acme");
    await call(await connect(t, daemon, "bare", { key }), "listPets");
    assert.equal(api.last.headers.authorization, undefined);
    assert.ok(!JSON.stringify(api.last).includes(key));
  });

  test("the host adds secret_headers, in place of an argument of that name", async (t) => {
    const header = { secret: "PETS_KEY", origin: api.url, header: "X-Page-Size", prefix: "Key " };
    await host(daemon, "headers", petsDocument(api), { allowed_hosts: [api.url], secret_headers: [header] });
    await call(await connect(t, daemon, "headers"), "listPets", { "X-Page-Size": 1 });
    assert.equal(api.last.headers["x-page-size"], `Key ${KEY}`);
  });

  test("two users make hundreds of calls on two nodes, each with their own token", async (t) => {
    const credential = {
      name: "tracker",
      origin: api.url,
      grant: "token_exchange",
      client_id: "exchanger",
      client_secret: "exchanging",
      scopes: ["tickets"],
      parameters: { audience: "tracker" },
    };
    const settings = { allowed_hosts: [api.url], user_credentials: [credential] };
    await host(daemon, "users", petsDocument(api), settings, { auth: "oauth" });
    await eventually("the second node", async () => {
      const tools = await company.nodes[1].admin("GET", `${serverPath("users")}/tools`).catch(() => []);
      return JSON.stringify(tools).includes("getPet");
    });

    const url = new URL("/mcp/acme/users", company.balancer.url);
    const run = async (name) => {
      const { key } = await company.user(name, url);
      const client = await modern(t, url, { key });
      for (let wave = 0; wave < 25; wave += 1) {
        const ids = Array.from({ length: 8 }, (_, index) => `${name}-${wave}-${index}`);
        const answers = await Promise.all(ids.map((id) => call(client, "getPet", { id })));
        assert.deepEqual(answers.map((text) => JSON.parse(text).url), ids.map((id) => `/v1/pets/${id}`));
      }
      const requests = api.requests.filter((request) => request.url.includes(name));
      assert.equal(requests.length, 200);
      for (const header of new Set(requests.map(({ headers }) => headers.authorization))) {
        assert.notEqual(header, `Bearer ${key}`);
        assert.equal(await company.issuer.ownerOf(header.replace("Bearer ", "")), name);
      }
    };
    await Promise.all(["alice", "bob"].map(run));
  });
}
