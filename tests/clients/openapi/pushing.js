// Getting a document in: by the API, the command line and `apply`.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { parse } from "yaml";

import { call } from "../support/clients.js";
import { scratchDirectory } from "../support/programs.js";
import { petsDocument } from "./api.js";
import { allTools, connect, host, pluginPath, serverPath } from "./hosting.js";

const TOOLS = ["addPet", "adopt", "deletePet", "getPet", "listPets", "setPhoto"];

async function toolNames(client) {
  return (await allTools(client)).map(({ name }) => name).sort();
}

function saved(name, text, directory = scratchDirectory()) {
  writeFileSync(join(directory, name), text);
  return join(directory, name);
}

export function pushing({ daemon, api }) {
  test("an upload gives tools, grants the origin and names what it left out", async (t) => {
    const view = await host(daemon, "uploaded", petsDocument(api));
    assert.deepEqual(view.granted, [api.url]);
    assert.equal(view.source.kind, "openapi");
    assert.match(view.warnings.join("\n"), /importPets \(POST \/imports\) is left out: .* another document/);
    assert.deepEqual(await toolNames(await connect(t, daemon, "uploaded")), TOOLS);
  });

  test("JSON, and YAML as Windows saves it, give the same tools", async (t) => {
    const yaml = petsDocument(api);
    const json = JSON.stringify(parse(yaml, { merge: true }));
    const lists = [];
    for (const [index, document] of [yaml, json, `\ufeff${yaml.replaceAll("\n", "\r\n")}`, `\ufeff${json}`].entries()) {
      await host(daemon, `form-${index}`, document);
      lists.push(await allTools(await connect(t, daemon, `form-${index}`)));
    }
    for (const list of lists.slice(1)) assert.deepEqual(list, lists[0]);
  });

  test("berth push takes a document and its config", async (t) => {
    await daemon.admin("PUT", serverPath("pushed"), { auth: "none" });
    const file = saved("pets.yaml", petsDocument(api).replace(`${api.url}/v1`, "/v1"));
    const refused = await daemon.command(["push", "acme/pushed", file]);
    assert.notEqual(refused.status, 0);
    assert.match(refused.output, /"\/v1" is relative, so set the config value base_url/);

    const config = ["--config", `base_url=${api.url}/v2`, "--config", "tags=pets", "--config", "exclude=delete*"];
    const { status, output } = await daemon.command(["push", "acme/pushed", file, ...config]);
    assert.equal(status, 0, output);
    assert.ok(output.includes(`granted ${api.url}`), output);
    const client = await connect(t, daemon, "pushed");
    assert.deepEqual(await toolNames(client), ["addPet", "getPet", "listPets"]);
    await call(client, "listPets");
    assert.equal(api.last.url, "/v2/pets");
  });

  test("apply takes a document, and grants only what its settings do", async (t) => {
    const directory = scratchDirectory();
    saved("pets.yaml", petsDocument(api), directory);
    const apply = async (settings, ...flags) => {
      const server = "tenants.acme.servers.applied";
      const text = `[${server}]\nauth = "none"\n[${server}.plugins.api]\nsource = "pets.yaml"\n${settings}`;
      const file = saved("berth.toml", text, directory);
      const { status, output } = await daemon.command(["apply", "-f", file, "acme/applied", ...flags]);
      assert.equal(status, 0, output);
    };
    await apply("");
    const client = await connect(t, daemon, "applied");
    const denied = await client.callTool({ name: "listPets", arguments: {} });
    assert.ok(denied.isError);
    assert.match(denied.content[0].text, /allowed_hosts/);

    await apply(`allowed_hosts = ["${api.url}"]`);
    assert.match(await call(client, "listPets"), /\/v1\/pets/);
    await apply(`allowed_hosts = ["${api.url}"]`, "--check");
  });

  test("a change of config chooses other operations", async (t) => {
    await host(daemon, "chosen", petsDocument(api), { config: { tags: "photos" } });
    assert.deepEqual(await toolNames(await connect(t, daemon, "chosen")), ["setPhoto"]);
    await daemon.admin("PUT", `${pluginPath("chosen")}/settings`, { config: { operations: "ad*" } });
    assert.deepEqual(await toolNames(await connect(t, daemon, "chosen")), ["addPet", "adopt"]);
  });

  test("a broken document gets 422 with the place, and the old version goes on", async (t) => {
    await host(daemon, "broken", petsDocument(api));
    const doubling = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`);
    const nested = Array.from({ length: 200 }, (_, n) => `${" ".repeat(n)}a:`);
    for (const [document, place] of [
      ["openapi: 3.1.0\npaths:\n  a: b: c\n", /line 3/],
      ['{"openapi": "3.1.0",\n"paths": {,}}', /line 2 column 11/],
      ['{"openapi": "3.1.0", "paths": {"/a": {"get": []}}}', /\/paths\/~1a\/get/],
      ['{"swagger": "2.0"}', /Swagger 2\.0 is not supported/],
      [`openapi: 3.1.0\na0: &a0 {x: y}\n${doubling.join("\n")}`, /not valid YAML.*line \d+/],
      [`openapi: 3.1.0\n${nested.join("\n")}`, /not valid YAML.*line \d+/],
      [`{"openapi": ${"[".repeat(100_000)}`, /not valid JSON.*line 1/],
    ]) {
      const upload = daemon.admin("PUT", pluginPath("broken"), Buffer.from(document));
      await assert.rejects(upload, new RegExp(`: 422 .*${place.source}`));
    }
    assert.deepEqual(await toolNames(await connect(t, daemon, "broken")), TOOLS);
  });

  test("the host takes every odd schema as the adapter has converted it", async (t) => {
    const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
    const schemas = {
      malformed: { type: "int", minLength: -1, required: true, enum: [], $id: 5, "x-mcp-header": "a b" },
      lookahead: { type: "string", pattern: "^(?!a)" },
      base: { oneOf: [ref("subtype")] },
      subtype: { allOf: [ref("base"), { type: "object" }] },
      deep: Array.from({ length: 100 }).reduce((items) => ({ items, nullable: true, not: false }), {}),
      level60: { type: "string" },
    };
    for (let level = 0; level < 60; level += 1) {
      schemas[`level${level}`] = { properties: { a: ref(`level${level + 1}`), b: ref(`level${level + 1}`) } };
    }
    const names = ["base", "deep", "level0", "lookahead", "malformed"];
    const paths = names.map((name) => {
      const content = { "application/json": { schema: { properties: { it: ref(name) } } } };
      return [`/${name}`, { post: { operationId: name, requestBody: { content } } }];
    });
    const document = { openapi: "3.1.0", paths: Object.fromEntries(paths), components: { schemas } };
    await host(daemon, "odd", JSON.stringify(document), { config: { base_url: api.url } });
    const client = await connect(t, daemon, "odd");
    assert.deepEqual(await toolNames(client), names);
    for (const name of names) await call(client, name, { it: name === "lookahead" ? "b" : {} });
  });
}
