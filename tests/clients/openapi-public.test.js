// Large public descriptions: how much of each is mapped, whether another validator accepts the requests, and how well
// the tools are found. FULL=1 calls every operation instead of 200.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";

import { argumentsFor } from "./openapi/arguments.js";
import { allTools, connect, host, serverPath, setSecret } from "./openapi/hosting.js";
import { isMisjudged, Prism } from "./openapi/prism.js";
import { DESCRIPTIONS, load, queriesFor, shuffledOperations } from "./openapi/public.js";
import { Daemon } from "./support/daemon.js";

/** Well under what is measured, so that only a broken search fails. */
const MIN_SHARE_FOUND = 0.5;
/** By the names of the descriptions' security schemes. */
const SECRETS = { accountSid_authToken: "account:password", OAuth2PasswordBearer: "a-bearer-token" };

const daemon = new Daemon();
before(async () => {
  await daemon.start("--egress-allow-network", "127.0.0.1/32");
  await daemon.admin("PUT", "/tenants/acme", {});
  for (const [name, value] of Object.entries(SECRETS)) await setSecret(daemon, name, value);
});
after(() => daemon.stop());

for (const description of DESCRIPTIONS) describe(description.name, () => testDescription(description));

function testDescription(description) {
  const { name } = description;
  const prism = new Prism();
  let text, document, operations, sample, tools;

  before(async () => {
    ({ text, document } = await load(description));
    operations = shuffledOperations(document, "requests");
    sample = process.env.FULL ? operations : operations.slice(0, description.sample);
    await prism.start(document, sample);
  });
  after(() => prism.stop());

  test("every operation is a tool, within the default limits", async (t) => {
    const began = performance.now();
    const view = await host(daemon, name, text, { config: { base_url: prism.url }, secrets: Object.keys(SECRETS) });
    const seconds = (performance.now() - began) / 1000;
    assert.deepEqual(view.source.origins, [prism.url]);
    const listed = await allTools(await connect(t, daemon, name));
    tools = new Map(listed.map((tool) => [tool.name, tool]));
    t.diagnostic(`${tools.size} of ${operations.length} operations, in ${seconds.toFixed(1)} s`);
    t.diagnostic(`${Buffer.byteLength(text)} bytes give ${Buffer.byteLength(JSON.stringify(listed))} of tools`);
    // Only tool names, which are the description's own, give cause for a warning.
    assert.deepEqual(view.warnings.filter((warning) => !warning.includes("some clients refuse a name")), []);
    assert.deepEqual(operations.filter(({ id }) => !tools.has(id)), []);
  });

  test("Prism refuses a request that lacks its body or its credential", async () => {
    const { path, method } = sample.find(({ path, method }) => {
      const { requestBody, security } = document.paths[path][method];
      return requestBody?.required || security?.length > 0;
    });
    const response = await fetch(prism.url + path.replaceAll(/{.*?}/g, "1"), { method: method.toUpperCase() });
    assert.ok([400, 401, 422].includes(response.status), `${method} ${path}: ${response.status}`);
  });

  test("Prism accepts the requests", async (t) => {
    const client = await connect(t, daemon, name);
    const refused = [];
    for (const [seed, { id }] of sample.entries()) {
      const args = argumentsFor(tools.get(id), seed);
      const { isError, content } = await client.callTool({ name: id, arguments: args });
      if (isError || content.at(-1).text !== `location: ${id}`) {
        refused.push({ id, args: JSON.stringify(args), answer: content.map(({ text }) => text).join() });
      }
    }
    t.diagnostic(`${sample.length - refused.length} of ${sample.length} requests`);
    for (const { id } of refused) t.diagnostic(`refused: ${id}`);
    assert.deepEqual(refused.filter(({ id, answer }) => !isMisjudged(id, answer)), []);
  });

  test("search has the right tool in its first five", async (t) => {
    const queries = queriesFor(description);
    const picked = shuffledOperations(document, "search").slice(0, queries.length);
    assert.deepEqual(queries.map(([id]) => id), picked.map(({ id }) => id));

    await daemon.admin("PUT", serverPath(name), { auth: "none", tool_search: true });
    const client = await connect(t, daemon, name);
    const ranks = [];
    for (const [id, query] of queries) {
      const { structuredContent } = await client.callTool({ name: "search_tools", arguments: { query, limit: 5 } });
      ranks.push(structuredContent.tools.findIndex((tool) => tool.name === id));
    }
    const found = ranks.filter((rank) => rank >= 0).length;
    const first = ranks.filter((rank) => rank === 0).length;
    t.diagnostic(`${found} of ${queries.length} in the first five, and ${first} first`);
    assert.ok(found >= MIN_SHARE_FOUND * queries.length);
  });
}
