// The official conformance suite. It exits 0 when a scenario skips itself or is not scored, so its files are read.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { parse } from "yaml";

import { runToEnd, scratchDirectory } from "./programs.js";

/** `checks` counts those that pass, so that one which silently stops running is noticed. */
export const REVISIONS = {
  "2026-07-28": {
    required: 37,
    checks: 196,
    also: [
      "json-schema-2020-12",
      "http-header-validation",
      "http-custom-header-server-validation",
      "tasks-lifecycle",
      "tasks-capability-negotiation",
      "tasks-wire-fields",
      "tasks-request-state-removal",
      "tasks-mrtr-input",
      "tasks-request-headers",
      "tasks-dispatch-and-envelope",
      "tasks-status-notifications",
      "tasks-required-task-error",
      "tasks-mrtr-composition",
    ],
  },
  // It also runs server-sse-polling, which judges nothing: berth answers its call with JSON, not a resumable stream.
  "2025-11-25": { required: 30, checks: 78, also: ["json-schema-2020-12", "server-session-lifecycle"] },
};

/** No revision requires these. Each has its number of checks. */
export const SKILLS = {
  "sep-2640-skills-directory": 7,
  "sep-2640-skills-enumeration": 32,
  "sep-2640-skills-manifest": 6,
};

const MUST_SKIP = {
  // A session id is a sealed token with nothing to delete, so DELETE gets the 405 that the specification allows.
  "server-session-lifecycle": ["server-session-delete-accepted", "server-session-terminated-returns-404"],
  // The suite skips its only check for every server, until it is rewritten for subscriptions/listen.
  "tasks-status-notifications": ["tasks-status-notifications"],
};

export async function runSuite(url, ...selection) {
  const directory = scratchDirectory();
  const args = ["server", "--url", url.href, "--timeout", "120000", "--output-dir", directory, ...selection];
  const { status, output } = await runToEnd("conformance", args);
  const results = new Map();
  for (const name of readdirSync(directory)) {
    const [, scenario] = name.match(/^server-(.+)-\d{4}-\d\d-\d\dT/);
    results.set(scenario, JSON.parse(readFileSync(join(directory, name, "checks.json"), "utf8")));
  }
  return { status, output, results };
}

export function withStatus(checks, ...statuses) {
  return checks.filter((check) => statuses.includes(check.status));
}

export function assertPassed(scenario, checks) {
  assert.ok(checks, "the scenario did not run");
  assert.deepEqual(withStatus(checks, "FAILURE", "WARNING"), []);
  assert.deepEqual(withStatus(checks, "SKIPPED").map((check) => check.id), MUST_SKIP[scenario] ?? []);
  // The suite adds wire-schema-valid to any scenario, even to one that checked nothing itself.
  const own = withStatus(checks, "SUCCESS", "SKIPPED").filter((check) => check.id !== "wire-schema-valid");
  assert.notEqual(own.length, 0, "no check ran");
}

export function requiredBy(revision) {
  const file = `../node_modules/@modelcontextprotocol/conformance/requirements/${revision}.yaml`;
  return parse(readFileSync(new URL(file, import.meta.url), "utf8")).server;
}
