// The official conformance suite, through a berth whose plugin is a server of another berth.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, describe, test } from "node:test";

import { EXCEPTIONS } from "./remote/exceptions.js";
import { Front } from "./remote/front.js";
import { VERSIONS } from "./remote/mock.js";
import { assertPassed, requiredBy, REVISIONS, runSuite, withStatus } from "./support/conformance.js";
import { Daemon } from "./support/daemon.js";

const front = new Front();
const back = new Daemon();

before(() => Promise.all([front.start(), back.start()]));
after(() => Promise.all([front.stop(), back.stop()]));

/** The URL of a new server of the front, behind which the back speaks only this revision. */
async function chain(tenant, version) {
  const url = await back.host(tenant, "conformance", { auth: "none", protocol_versions: [version] });
  const server = await front.proxy(url.href, { server: { auth: "none" } });
  // Some checks wait for under a second, which is too short for both daemons' first call.
  await server.call({ name: "add" }, { capabilities: { elicitation: {} } });
  return server.url;
}

describe("the suite's requirements", { concurrency: 2 }, () => {
  for (const [revision, { also }] of Object.entries(REVISIONS)) {
    for (const version of VERSIONS) {
      test(`a client of ${revision}, and a remote server of ${version}`, async (t) => {
        const url = await chain(`from-${revision}-to-${version}`, version);
        const { results } = await runSuite(url, "--requirements", revision);
        const excepted = EXCEPTIONS[revision][version];
        const scenarios = [...requiredBy(revision), ...also];
        assert.deepEqual(Object.keys(excepted).filter((name) => !scenarios.includes(name)), []);
        for (const scenario of scenarios) {
          await t.test(scenario, () => assertAsExpected(scenario, results.get(scenario), excepted[scenario]));
        }
        const passed = scenarios.length - Object.keys(excepted).length;
        const checks = withStatus([...results.values()].flat(), "SUCCESS").length;
        t.diagnostic(`${passed} of ${scenarios.length} scenarios pass, with ${checks} checks`);
      });
    }
  }
});

/** Exactly the excepted checks must fail, so that one which starts to pass is noticed. */
function assertAsExpected(scenario, checks, excepted) {
  if (!excepted) return assertPassed(scenario, checks);
  const failed = withStatus(checks, "FAILURE", "WARNING");
  assert.deepEqual(failed.map((check) => check.id), excepted, JSON.stringify(failed, null, 2));
}

test("the manual names each excepted scenario", () => {
  const manual = readFileSync(`${process.env.PLUGINS}/../../docs/remote-servers.md`, "utf8");
  const scenarios = Object.values(EXCEPTIONS).flatMap(Object.values).flatMap(Object.keys);
  assert.deepEqual(scenarios.filter((scenario) => !manual.includes(`\`${scenario}\``)), []);
});
