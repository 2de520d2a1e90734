import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { alerts } from "./support/prometheus.js";
import { read } from "./support/system.js";

const names = alerts.map(({ alert }) => alert);

test("the runbook has an entry for each alert, which links to it", () => {
  assert.deepEqual(read("docs/runbook.md").match(/(?<=^### )\w+$/gm), names);
  for (const { alert, annotations } of alerts) {
    assert.equal(annotations.runbook, `docs/runbook.md#${alert.toLowerCase()}`);
  }
});

test("each alert has a rule test in which it fires", () => {
  const checks = parse(read("ops/prometheus/alerts.test.yml")).tests.flatMap((each) => each.alert_rule_test);
  const fired = checks.filter((check) => check.exp_alerts.length > 0).map((check) => check.alertname);
  assert.deepEqual(new Set(fired), new Set(names));
});
