import assert from "node:assert/strict";
import { it } from "node:test";

import { eventually, textOf } from "../support/clients.ts";
import { upstream } from "../support/upstream.ts";
import type { Subject } from "./subject.ts";

export function host(s: Subject): void {
  it("sees the caller, the request, its configuration and its secrets, and logs", async () => {
    await s.daemon.admin("PUT", "/secrets/granted", { value: "open sesame" });
    await s.daemon.admin("PUT", "/secrets/withheld", { value: "not for this plugin" });
    await s.configure({ config: { colour: "teal" }, secrets: ["granted"] });
    const logged: unknown[] = [];
    s.client.setNotificationHandler("notifications/message", ({ params: { level, logger, data } }) => {
      if (logger === "fixture") logged.push([level, data]);
    });
    const _meta = { "example.com/tag": 7, "io.modelcontextprotocol/logLevel": "warning" };
    assert.deepEqual((await s.client.callTool({ name: "context", _meta })).structuredContent, {
      caller: ["key", "tests"],
      samples: true,
      meta: 7,
      config: ["teal", null],
      secret: ["open sesame", null],
    });
    assert.deepEqual(logged, [["warning", { seen: true }]]);
    await eventually("standard output in the log", async () => (await s.logs()).includes("printed by the fixture"));
  });

  it("sends HTTP requests, only to allowed hosts", async () => {
    let requests = 0;
    const origin = await upstream(({ method, url, headers }, body) => {
      requests += 1;
      return { status: 418, headers: { "X-Answer": "tea" }, json: { method, url, sent: headers["x-sent"], body } };
    });
    // Longer than one write and one read.
    const body = "é".repeat(100_000);
    for (const sent of [body, ""]) {
      const refused = await s.call("post", { url: `${origin}/path`, body: sent });
      assert.match(textOf(refused) ?? "", /allowed_hosts/);
    }
    assert.equal(requests, 0);

    await s.configure({ allowed_hosts: [origin] });
    for (const sent of [body, ""]) {
      const result = await s.call("post", { url: `${origin}/path`, body: sent });
      const seen = { method: "POST", url: "/path?q=a%26b", sent: "yes", body: sent };
      assert.deepEqual(result.structuredContent ?? result, { status: 418, header: "tea", body: seen });
    }
  });

  it("keeps values, with versions, limits and lifetimes", async () => {
    const result = await s.call("store");
    assert.deepEqual(result.structuredContent ?? result, {
      keys: ["s:a", "s:b"],
      json: { n: 1 },
      refusals: ["conflict", "over limit"],
    });
    assert.equal(await s.read("note://s%3Aa"), "two");
    await assert.rejects(s.read("note://brief"), { code: -32602 });
  });

  it("loses no update to concurrent calls", async () => {
    const results = await Promise.all(Array.from({ length: 6 }, () => s.call("increment")));
    assert.deepEqual(results.map(textOf).sort(), ["1", "2", "3", "4", "5", "6"]);
  });
}
