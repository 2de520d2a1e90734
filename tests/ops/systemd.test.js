import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { assertSettingsExist, startBerth, startRelay } from "./support/berth.js";
import { read, run, scratch } from "./support/system.js";

const COMMANDS = { "berth.service": "serve", "berth-relay.service": "relay" };
const skip = spawnSync("systemd-analyze", ["--version"]).error ? "systemd-analyze is not installed" : false;

const directives = (unit) => read(`deploy/systemd/${unit}`).replace(/^#.*\n/gm, "");
const setting = (file, key) => JSON.parse(new RegExp(`^${key} = (.+)$`, "m").exec(read(`deploy/systemd/${file}`))[1]);

for (const [unit, command] of Object.entries(COMMANDS)) {
  test(`systemd accepts ${unit}`, { skip }, () => {
    // verify wants the program to exist.
    const copy = `${scratch()}/${unit}`;
    writeFileSync(copy, directives(unit).replace("/usr/local/bin/berth", process.env.BERTH));
    // An unknown directive is only a warning.
    const report = run("sh", ["-c", 'systemd-analyze verify "$0" 2>&1', copy]);
    assert.ok(!report.includes(unit), report);
  });

  test(`systemd rates the exposure of ${unit} at 2 of 10 or less`, { skip }, () => {
    const report = run("systemd-analyze", ["security", "--offline=true", `deploy/systemd/${unit}`]);
    assert.ok(Number(/Overall exposure level for \S+: ([\d.]+)/.exec(report)[1]) <= 2, report);
  });

  test(`${unit} uses flags and a user that exist, and is restarted however it ends`, () => {
    const text = directives(unit);
    assertSettingsExist(new RegExp(`^ExecStart=\\S+ ${command} .+$`, "m").exec(text)[0], command);
    assert.ok(read("deploy/systemd/berth.sysusers").includes(`u ${/^User=(.+)$/m.exec(text)[1]} `));
    assert.match(text, /^Restart=always$/m);
  });
}

test("neither unit names the other, so each restarts alone", () => {
  for (const unit of Object.keys(COMMANDS)) assert.doesNotMatch(directives(unit), /berth(-relay)?\.service/);
});

test("berth and the relay take the sample configurations, which agree", async (t) => {
  assert.deepEqual(setting("relay.toml", "upstream"), [`http://${setting("berth.toml", "listen")}`]);
  const berth = await startBerth(["--config=deploy/systemd/berth.toml"]);
  t.after(berth.stop);
  assert.equal((await fetch(`${berth.urls.metrics}/readyz`)).status, 200);

  const copy = `${scratch()}/relay.toml`;
  writeFileSync(copy, read("deploy/systemd/relay.toml").replace(setting("relay.toml", "upstream")[0], berth.urls.mcp));
  const relay = await startRelay(berth.urls.mcp, [`--config=${copy}`]);
  t.after(relay.stop);
  await relay.untilReadiness(200);
});

test("the sample configurations have the addresses that nginx and Prometheus are given", () => {
  const nginx = read("deploy/nginx/berth.conf");
  const first = (upstream) => new RegExp(`upstream ${upstream} \\{[^}]*?server ([\\d.:]+)`).exec(nginx)[1];
  assert.equal(first("berth_nodes"), setting("berth.toml", "listen"));
  assert.equal(first("berth_admin"), setting("berth.toml", "admin-listen"));
  assert.equal(first("berth_relay"), setting("relay.toml", "listen"));
  assert.ok(read("ops/prometheus/targets.yml").includes(setting("berth.toml", "metrics-listen")));
  assert.ok(read("ops/prometheus/relay-targets.yml").includes(setting("relay.toml", "metrics-listen")));
});
