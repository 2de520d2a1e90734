import assert from "node:assert/strict";
import { it } from "node:test";

import { eventually, textOf } from "../support/clients.ts";
import { Neighbour } from "../support/neighbour.ts";
import { upstream } from "../support/upstream.ts";
import type { Subject } from "./subject.ts";

export function budgets(s: Subject): void {
  it("is served hundreds of times beside a tenant that takes all the instances and memory that it can", async (t) => {
    const origin = await upstream((_, body) => ({ status: 200, headers: { "X-Answer": "" }, json: body.length }));
    await s.configure({ allowed_hosts: [origin] });
    const neighbour = await Neighbour.join(s.daemon);
    t.after(() => neighbour.leave());
    neighbour.keepCalling(1, "hog", {});
    await eventually("memory to run short", () => neighbour.wasShortOf("memory"));
    neighbour.keepCalling(32, "sleep", { ms: 20_000 });
    await eventually("instances to run short", () => neighbour.wasShortOf("instances"));

    // The host's buffers for a request are charged to its instance, and must not add up over calls.
    const body = "x".repeat(40_000);
    for (let round = 0; round < 100; round += 1) {
      for (const result of await Promise.all([1, 2].map(() => s.call("post", { url: origin, body })))) {
        assert.equal((result.structuredContent as { body?: number } | undefined)?.body, body.length, textOf(result));
      }
    }
  });
}
