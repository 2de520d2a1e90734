// A server on either SDK passes, as a plugin, the official conformance suite's checks that it passes natively.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";

import { buildFixture } from "./support/fixtures.ts";
import { FIXTURES, IS_FULL, type Rig } from "./support/rig.ts";

interface Sdk {
  /** The server's file, among the fixtures. */
  entry: string;
  /** Writes `plugin`.wasm. */
  build(rig: Rig): Promise<string>;
  plugin: string;
  /** How many scenarios of each revision pass natively, so that a fixture which stops working is noticed. */
  revisions: Record<string, number>;
}

const SDK2: Sdk = {
  entry: "sdk2/src/serve.js",
  build: (rig) => buildFixture(rig, "sdk2"),
  plugin: "sdk2",
  revisions: { "2026-07-28": 37, "2025-11-25": 30 },
};

const SDK1: Sdk = {
  entry: "sdk1/src/conformance.js",
  // It imports from sdk2, so the project has both. The build installs what sdk1 depends on.
  build(rig) {
    const folder = rig.project({});
    for (const path of ["sdk1/src", "sdk2/src"]) cpSync(join(FIXTURES, path), join(folder, path), { recursive: true });
    cpSync(join(FIXTURES, "sdk1/package.json"), join(folder, "package.json"));
    return rig.build(this.plugin, [folder, "--entry", this.entry]);
  },
  plugin: "sdk1-conformance",
  revisions: { "2025-11-25": 30 },
};

/** The suite skips these for every plugin. */
const BY_DESIGN = [
  // A session id is a sealed token with nothing to delete.
  "server-session-delete-accepted",
  "server-session-terminated-returns-404",
  // berth answers a list with JSON, so there is no stream to check.
  "server-sse-streams-functional",
];

interface Check {
  id: string;
  status: string;
  errorMessage?: string;
}

async function runSuite(rig: Rig, url: string, revision: string): Promise<Map<string, Check[]>> {
  const folder = mkdtempSync(join(rig.folder, "conformance-"));
  const args = ["server", "--url", url, "--timeout", "120000", "--output-dir", folder, "--requirements", revision];
  await once(spawn("conformance", args, { stdio: "ignore" }), "exit");
  const read = (name: string): [string, Check[]] => [
    name.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ""),
    JSON.parse(readFileSync(join(folder, name, "checks.json"), "utf8")) as Check[],
  ];
  return new Map(readdirSync(folder).map(read));
}

function faultsIn(checks: Check[]): string[] {
  const faults = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
  return faults.map(({ id, errorMessage }) => `${id}: ${errorMessage}`);
}

function successesIn(checks: Check[]): Set<string> {
  return new Set(checks.filter(({ status }) => status === "SUCCESS").map(({ id }) => id));
}

function compare(rig: Rig, sdk: Sdk): void {
  for (const [revision, atLeast] of Object.entries(sdk.revisions)) {
    it(revision, async (t) => {
      const env = { TRANSPORT: "http", SCENARIOS: "1" };
      const native = spawn(process.execPath, [join(FIXTURES, sdk.entry)], { env });
      t.after(() => native.kill());
      const [port] = (await once(native.stdout, "data")) as [Buffer];
      const natively = await runSuite(rig, `http://127.0.0.1:${Number(port)}/mcp`, revision);
      const passed = [...natively].filter(([, checks]) => faultsIn(checks).length === 0).map(([name]) => name);
      const failed = [...natively].flatMap(([name, checks]) => faultsIn(checks).map((fault) => `${name} ${fault}`));
      assert.ok(passed.length >= atLeast, failed.join("\n"));
      const others = [...natively.keys()].filter((name) => !passed.includes(name));
      t.diagnostic(`${passed.length} scenarios pass natively, and these do not: ${others.join(", ")}`);

      await sdk.build(rig);
      for (const TRANSPORT of IS_FULL ? ["http", "stdio"] : ["http"]) {
        const server = `${sdk.plugin}-${revision}-${TRANSPORT}`;
        await rig.push(server, sdk.plugin, { ...env, TRANSPORT });
        const results = await runSuite(rig, rig.endpoint(server).href, revision);
        const passes = [...results.values()].filter((checks) => faultsIn(checks).length === 0).length;
        t.diagnostic(`${passes} of ${results.size} pass as a plugin over ${TRANSPORT}`);
        const faults = passed.flatMap((name) => faultsIn(results.get(name)!).map((fault) => `${name} ${fault}`));
        assert.deepEqual(faults, [], `over ${TRANSPORT}`);
        // A check that skips itself is no fault, but it has not passed either.
        const lost = passed.flatMap((name) => [
          ...successesIn(natively.get(name)!).difference(successesIn(results.get(name)!)),
        ]);
        assert.deepEqual(
          lost.filter((id) => !BY_DESIGN.includes(id)),
          [],
          `over ${TRANSPORT}`,
        );
      }
    });
  }
}

export function conformance(rig: Rig): void {
  describe("2.x SDK", () => compare(rig, SDK2));
  if (IS_FULL) describe("1.x SDK", () => compare(rig, SDK1));
}
