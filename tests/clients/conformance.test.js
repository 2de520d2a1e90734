// The official conformance suite, against an ordinary plugin.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { assertPassed, requiredBy, REVISIONS, runSuite, SKILLS, withStatus } from "./support/conformance.js";
import { Daemon } from "./support/daemon.js";

const daemon = new Daemon();
let url;

before(async () => {
  await daemon.start();
  url = await daemon.host("conformance", "conformance", { auth: "none" });
});
after(() => daemon.stop());

for (const [revision, { required, checks, also }] of Object.entries(REVISIONS)) {
  test(`the requirements of ${revision}`, async (t) => {
    const scenarios = requiredBy(revision);
    assert.equal(scenarios.length, required);
    const { status, output, results } = await runSuite(url, "--requirements", revision);
    for (const scenario of [...scenarios, ...also]) {
      await t.test(scenario, () => assertPassed(scenario, results.get(scenario)));
    }
    assert.equal(status, 0, output);
    assert.equal(withStatus([...results.values()].flat(), "SUCCESS").length, checks, output);
  });
}

for (const [scenario, checks] of Object.entries(SKILLS)) {
  test(scenario, async () => {
    const { status, output, results } = await runSuite(url, "--scenario", scenario);
    assertPassed(scenario, results.get(scenario));
    assert.equal(status, 0, output);
    assert.equal(withStatus(results.get(scenario), "SUCCESS").length, checks, output);
  });
}
