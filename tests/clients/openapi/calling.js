// What the API receives for a call, and what the caller gets for the API's answer.

import assert from "node:assert/strict";
import { once } from "node:events";
import { Readable } from "node:stream";
import { before, test } from "node:test";
import { gzipSync } from "node:zlib";

import { call, CLIENTS } from "../support/clients.js";
import { petsDocument } from "./api.js";
import { connect, host } from "./hosting.js";

export function calling({ daemon, api }) {
  before(() => host(daemon, "pets", petsDocument(api)));

  async function resultFor(t, answer) {
    const client = await connect(t, daemon, "pets");
    api.answerNext(answer);
    return client.callTool({ name: "listPets", arguments: {} });
  }

  for (const [name, connectWith] of CLIENTS) {
    test(`parameters reach their places from the client ${name}`, async (t) => {
      const client = await connectWith(t, new URL("/mcp/acme/pets", daemon.origin), {});
      const result = await client.callTool({ name: "listPets", arguments: { kind: ["cat", "dog"], "X-Page-Size": 5 } });
      assert.deepEqual(result.structuredContent, { method: "GET", url: "/v1/pets?kind=cat&kind=dog" });
      assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
      assert.equal(api.last.headers["x-page-size"], "5");
      assert.equal(api.last.headers.accept, "application/json");
    });
  }

  test("arguments that break the schema or leave their path segment send nothing", async (t) => {
    const client = await connect(t, daemon, "pets");
    const sent = api.requests.length;
    for (const [name, args] of [
      ["listPets", { "X-Page-Size": 0 }],
      ["listPets", { kinds: ["cat"] }],
      ["addPet", { name: "Tom", mother: { mother: {} } }],
      ["deletePet", { id: ".." }],
      ["deletePet", { id: "" }],
    ]) {
      const { isError } = await client.callTool({ name, arguments: args });
      assert.ok(isError, JSON.stringify(args));
    }
    assert.equal(api.requests.length, sent);
    await call(client, "getPet", { id: "../%2e?a#b" });
    assert.equal(api.last.url, "/v1/pets/..%2F%252e%3Fa%23b");
  });

  test("a large number passes unchanged in both directions", async () => {
    const pet = '{"name":"Tom","chip":123456789012345678901234567890,"mother":{"name":"Ü","chip":null}}';
    api.answerNext((response) => response.writeHead(201, { "content-type": "application/json" }).end(pet));
    const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const params = `{"name":"addPet","arguments":${pet},"_meta":${JSON.stringify({
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientCapabilities": {},
    })}}`;
    const response = await fetch(new URL("/mcp/acme/pets", daemon.origin), {
      method: "POST",
      headers: { ...headers, "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "addPet" },
      body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`,
    });
    const text = await response.text();
    assert.ok(text.includes(`"structuredContent":${pet}`), text);
    assert.equal(api.last.body.toString(), pet);
  });

  test("another parser reads both kinds of form", async (t) => {
    const client = await connect(t, daemon, "pets");
    const lastForm = () => new Response(api.last.body, { headers: api.last.headers }).formData();
    await call(client, "adopt", { owner: "Zoë & co", pets: [1, 2] });
    assert.deepEqual([...(await lastForm())], [["owner", "Zoë & co"], ["pets", "1"], ["pets", "2"]]);

    const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    const photo = `data:image/png;name=tom.png;base64,${bytes.toString("base64")}`;
    await call(client, "setPhoto", { id: "7", caption: "a\r\n--b", photo });
    const form = await lastForm();
    assert.equal(form.get("caption"), "a\r\n--b");
    assert.deepEqual([form.get("photo").name, form.get("photo").type], ["tom.png", "image/png"]);
    assert.deepEqual(Buffer.from(await form.get("photo").arrayBuffer()), bytes);
  });

  test("an answer becomes text, an image or a blob", async (t) => {
    const contentFor = async (status, headers, body) => {
      const result = await resultFor(t, (response) => response.writeHead(status, headers).end(body));
      assert.ok(!result.isError);
      return result.content;
    };
    const latin1 = { "content-type": "text/plain; charset=iso-8859-1", "content-encoding": "gzip" };
    assert.deepEqual(await contentFor(200, latin1, gzipSync(Buffer.of(0xfc))), [{ type: "text", text: "ü" }]);
    const [image] = await contentFor(200, { "content-type": "image/png" }, Buffer.of(0, 255));
    assert.deepEqual(image, { type: "image", mimeType: "image/png", data: "AP8=" });
    const [{ resource }] = await contentFor(200, { "content-type": "application/pdf" }, Buffer.of(0, 255));
    assert.deepEqual(resource, { uri: `${api.url}/v1/pets`, mimeType: "application/pdf", blob: "AP8=" });
    const empty = await contentFor(201, { location: "/v1/pets/7" });
    assert.deepEqual(empty.map(({ text }) => text), ["HTTP 201, with no body", "location: /v1/pets/7"]);
    const [redirected] = await contentFor(302, { location: "/moved" });
    assert.equal(JSON.parse(redirected.text).url, "/moved");
  });

  test("odd JSON still gives a result", async (t) => {
    const deep = `${'{"a":'.repeat(1000)}1${"}".repeat(1000)}`;
    const large = JSON.stringify({ rows: Array.from({ length: 700_000 }, () => "a row") });
    for (const body of [deep, large, '{"a": "\\ud800", "a": 1e999}']) {
      const json = { "content-type": "application/json" };
      const result = await resultFor(t, (response) => response.writeHead(200, json).end(body));
      assert.ok(result.content[0].text === body, result.content[0].text.slice(0, 200));
    }
  });

  test("a failure is an error result of a bounded size", async (t) => {
    const errorFor = async (answer) => {
      const { isError, content } = await resultFor(t, answer);
      assert.ok(isError);
      assert.ok(content[0].text.length < 9000);
      return content[0].text;
    };
    assert.equal(await errorFor((response) => response.writeHead(404).end("no pets")), "HTTP 404: no pets");
    assert.match(await errorFor((response) => response.destroy()), /^The request failed/);
    for (const [status, expected] of [[500, /^HTTP 500: xxx/], [200, /over the limit/]]) {
      let closed;
      const text = await errorFor((response) => {
        closed = once(response, "close");
        Readable.from(Array(1024).fill("x".repeat(65_536))).pipe(response.writeHead(status));
      });
      assert.match(text, expected);
      await closed;
    }
  });
}
