// Servers from npm, built by name: as plugins they list, answer and request what they do natively.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { promisify } from "node:util";

import type { Client } from "@modelcontextprotocol/client";

import { PUBLISHED } from "./support/published.ts";
import { IS_FULL, type Rig } from "./support/rig.ts";

const CALLS = IS_FULL ? 1000 : 60;

/** Returns the path of the package's bin. */
export async function installNatively(rig: Rig, spec: string): Promise<string> {
  const folder = rig.project({ "package.json": {} });
  await promisify(execFile)("npm", ["install", "--ignore-scripts", "--no-audit", "--prefer-offline", spec], {
    cwd: folder,
  });
  const root = join(folder, "node_modules", spec.replace(/(?<=.)@.*/, ""));
  const { bin } = JSON.parse(readFileSync(join(root, "package.json"), "utf8")) as { bin: Record<string, string> };
  return join(root, typeof bin === "string" ? bin : Object.values(bin)[0]!);
}

export async function catalogOf(client: Client, like: Client): Promise<object> {
  const has = like.getServerCapabilities() ?? {};
  const byName = (items: { name: string }[]): object => Object.fromEntries(items.map((item) => [item.name, item]));
  // The host runs tasks itself, and says so in its own way.
  const tools = (await client.listTools()).tools.map((tool) => ({ ...tool, execution: undefined }));
  return {
    tools: byName(tools),
    prompts: has.prompts && byName((await client.listPrompts()).prompts),
    resources: has.resources && byName((await client.listResources()).resources),
    templates: has.resources && byName((await client.listResourceTemplates()).resourceTemplates),
  };
}

export function published(rig: Rig): void {
  for (const [name, server] of Object.entries(PUBLISHED)) {
    it(server.spec, { skip: !IS_FULL && !server.isQuick && "only with FULL=1" }, async () => {
      const { internet } = rig;
      internet.respond = server.respond ?? ((_, response) => response.writeHead(500).end());
      const report = await rig.build(name, ["--npm", server.spec]);
      for (const variable of Object.keys(server.secrets ?? {})) assert.ok(report.includes(variable), report);
      await rig.push(name, name, {}, server.secrets);
      const plugin = await rig.connect(name, "2025");
      const native = await rig.connectNatively([await installNatively(rig, server.spec)], server.secrets);
      assert.deepEqual(await catalogOf(plugin, native), await catalogOf(native, native));

      const observe = async (client: Client, tool: string, args: Record<string, unknown>) => {
        internet.received = [];
        const result = await client.callTool({ name: tool, arguments: args }).catch((error: Error) => error.message);
        // Only berth gives a failure an id.
        if (typeof result === "object" && result.isError) delete result._meta;
        return { result, requests: internet.received };
      };
      let made = 0;
      let successes = 0;
      for (let round = 0; made < CALLS; round++) {
        for (const [tool, args] of server.calls(round)) {
          const expected = await observe(native, tool, args);
          const actual = await observe(plugin, tool, args);
          assert.deepEqual(actual.result, expected.result);
          // The first call starts an instance, which also sends what the server sends when it starts.
          assert.deepEqual(made > 0 ? actual.requests : actual.requests.slice(-1), expected.requests);
          assert.equal(expected.requests.length > 0, server.respond !== undefined, `${tool} and the mock`);
          made++;
          if (typeof expected.result === "object" && !expected.result.isError) successes++;
        }
      }
      assert.ok(successes > made / 2, "most calls failed natively too");
      await native.close();
    });
  }
}
