import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { assertSettingsExist, startBerth } from "./support/berth.js";
import { read, run, scratch } from "./support/system.js";

const UNIT = "deploy/systemd/berth.service";
const skip = spawnSync("systemd-analyze", ["--version"]).error ? "systemd-analyze is not installed" : false;

test("systemd accepts the unit", { skip }, () => {
  // verify wants the program to exist.
  const copy = `${scratch()}/berth.service`;
  writeFileSync(copy, read(UNIT).replace("/usr/local/bin/berth", process.env.BERTH));
  // An unknown directive is only a warning.
  assert.doesNotMatch(run("sh", ["-c", 'systemd-analyze verify "$0" 2>&1', copy]), /berth\.service/);
});

test("systemd rates the unit's exposure at 2 of 10 or less", { skip }, () => {
  const report = run("systemd-analyze", ["security", "--offline=true", UNIT]);
  assert.ok(Number(/Overall exposure level for berth.service: ([\d.]+)/.exec(report)[1]) <= 2, report);
});

test("berth takes the unit's flags and the sample configuration", async (t) => {
  assertSettingsExist(/^ExecStart=.+$/m.exec(read(UNIT))[0]);
  const berth = await startBerth(["--config=deploy/systemd/berth.toml"]);
  t.after(berth.stop);
  assert.equal((await fetch(`${berth.urls.metrics}/readyz`)).status, 200);
});
