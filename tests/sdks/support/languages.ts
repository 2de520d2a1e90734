import assert from "node:assert/strict";

import { run } from "./run.ts";

/** The languages under test; `run` leaves out those that it cannot build. */
export const LANGUAGES = (process.env.SDK_LANGUAGES ?? "rust python typescript").split(" ").filter(Boolean);

/** What each template's README says, and how its runner reports that tests ran and passed. */
const UNIT_TESTS: Record<string, { command: [string, ...string[]]; passed: RegExp }> = {
  rust: { command: ["cargo", "test"], passed: /ok\. [1-9]\d* passed/ },
  python: { command: ["python3", "-m", "pytest"], passed: /\b[1-9]\d* passed/ },
  typescript: { command: ["npm", "test"], passed: /\bpass [1-9]/ },
};

export async function runUnitTests(language: string, project: string): Promise<void> {
  const { command, passed } = UNIT_TESTS[language] ?? assert.fail(`${language} is not a language`);
  assert.match(await run(project, ...command), passed);
}
