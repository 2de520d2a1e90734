// Node's API inside a plugin gives what Node gives.

import assert from "node:assert/strict";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { before, it } from "node:test";
import { gzipSync } from "node:zlib";

import type { Client } from "@modelcontextprotocol/client";

import { buildFixture } from "./support/fixtures.ts";
import { type Responder, sendJson } from "./support/internet.ts";
import { FIXTURES, IS_FULL, type Rig, textOf } from "./support/rig.ts";

const waiting: [ServerResponse, string][] = [];

const respond: Responder = (request, response, { headers }) => {
  const { pathname, search } = new URL(request.url);
  if (pathname === "/echo") sendJson(response, { ...request, type: headers["content-type"] });
  if (pathname === "/gzip") response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("unzipped é"));
  if (pathname === "/redirect") response.writeHead(302, { location: "/echo?moved" }).end();
  if (pathname === "/missing") response.writeHead(404, { "x-why": "gone" }).end("no such thing");
  if (pathname === "/large") response.end(Buffer.alloc(3_000_000, "a"));
  // Nothing is answered until five requests are open at once.
  if (pathname === "/together" && waiting.push([response, search]) === 5) {
    for (const [open, text] of waiting.splice(0)) open.end(text);
  }
};

export function nodeApi(rig: Rig): void {
  let report: string;
  let native: Client;
  let plugin: Client;
  before(async () => {
    report = await buildFixture(rig, "node-api");
    await rig.push("node-api", "node-api");
    plugin = await rig.connect("node-api");
    native = await rig.connectNatively([join(FIXTURES, "node-api/server.cjs")]);
    rig.internet.respond = respond;
  });

  it("agrees with Node", async (t) => {
    const { tools } = await native.listTools();
    for (const { name } of tools.filter(({ name }) => name !== "spawn")) {
      await t.test(name, async () => {
        const expected = await native.callTool({ name });
        assert.ok(!expected.isError, textOf(expected));
        const actual = await plugin.callTool({ name });
        assert.ok(!actual.isError, textOf(actual));
        assert.deepEqual(JSON.parse(textOf(actual)), JSON.parse(textOf(expected)));
      });
    }
  });

  it("leaks no handle over many requests and files", async () => {
    for (let i = 0; i < (IS_FULL ? 1000 : 100); i++) {
      for (const name of ["concurrent", "files"]) {
        const result = await plugin.callTool({ name });
        assert.ok(!result.isError, textOf(result));
      }
    }
  });

  it("names what it lacks, in the report and when that is used", async () => {
    assert.match(report, /\n {2}probes: child_process\.execSync\n/);
    const result = await plugin.callTool({ name: "spawn" });
    assert.equal(textOf(result), "child_process.execSync is not available in a berth plugin");
  });
}
