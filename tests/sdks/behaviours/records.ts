// Why a call failed, as its record tells an operator.

import assert from "node:assert/strict";
import { before, describe, it } from "node:test";

import { eventually } from "../support/clients.ts";
import { Site } from "../support/site.ts";
import type { Subject } from "./subject.ts";

interface CallRecord {
  id: string;
  reason: string;
  detail: string;
  logs: { message: string }[];
}

export function records(s: Subject): void {
  describe("call records", () => {
    const [site, denied] = [new Site(), new Site()];
    before(async () => {
      await Promise.all([site.start(), denied.start()]);
      await s.configure({ allowed_hosts: [site.origin] });
    });

    it("give each of hundreds of failures its own cause, and its own lines", async () => {
      const kinds: [string, string, Record<string, unknown>][] = [
        ["bad_arguments", "echo", { text: 1 }],
        ["upstream_status", "get", { url: `${site.origin}/broken` }],
        ["tool_error", "fail", { how: "tool" }],
        ["denied_host", "get", { url: denied.origin }],
        ["exception", "fail", { how: "bug" }],
      ];
      const reasons = new Map<unknown, string>();
      for (let round = 0; round < 40; round += 1) {
        for (const [reason, tool, args] of kinds) {
          reasons.set((await s.call(tool, args))._meta?.["berth/callId"], reason);
        }
      }
      assert.equal(reasons.size, 200);
      const found = await eventually("all records", async () => {
        const listed = await s.daemon.cli(".", "calls", `acme/${s.server}`, "--limit=200", "--json");
        const newest = JSON.parse(listed) as CallRecord[];
        return newest.filter(({ id }) => reasons.has(id)).length === 200 ? newest : undefined;
      });
      for (const record of found) {
        const printed = record.logs.map(({ message }) => message).join("\n");
        assert.equal(record.reason, reasons.get(record.id), JSON.stringify(record));
        assert.equal(printed.includes("a bug"), record.reason === "exception", printed);
      }
    });
  });
}
