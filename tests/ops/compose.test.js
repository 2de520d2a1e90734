// The image and the Compose stack, as far as they can be checked without a container engine.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";
import { assertSettingsExist, startBerth } from "./support/berth.js";
import { plainEnv, read, run } from "./support/system.js";

const SECRETS = {
  POSTGRES_PASSWORD: "password",
  GRAFANA_PASSWORD: "password",
  BERTH_ADMIN_TOKEN: "0".repeat(16),
  BERTH_MASTER_KEY: "0".repeat(64),
};

function services(secrets = SECRETS) {
  const args = ["--file=deploy/compose/compose.yaml", "config", "--format=json"];
  return JSON.parse(run("docker-compose", args, { env: { ...plainEnv, ...secrets } })).services;
}

const dockerfile = read("deploy/Dockerfile");
const nodes = () => Object.entries(services()).filter(([, service]) => service.build);

test("the image is built with the crate's Rust, and sets only variables that berth has", () => {
  assert.ok(dockerfile.includes(`FROM rust:${/^rust-version = "(.+)"/m.exec(read("Cargo.toml"))[1]}-`));
  assertSettingsExist(dockerfile.match(/BERTH_\w+/g).join(" "));
});

test("the image's health check tells a running berth from none", async (t) => {
  const berth = await startBerth();
  t.after(berth.stop);
  const [program, ...args] = JSON.parse(/^HEALTHCHECK[^[]+(.+)$/m.exec(dockerfile)[1]);
  const check = (url) => run(program, args, { env: { ...plainEnv, BERTH_METRICS_LISTEN: new URL(url).host } });
  check(berth.urls.metrics);
  assert.throws(() => check(berth.urls.admin), { status: 1 });
  await berth.stop();
  assert.throws(() => check(berth.urls.metrics), { status: 1 });
});

test("the stack's two nodes share a store, and Prometheus scrapes both", () => {
  const [[, first], [, second]] = nodes();
  assertSettingsExist(JSON.stringify([first.environment, second.environment]));
  assert.equal(new URL(first.environment.BERTH_DATABASE_URL).host, "postgres");
  assert.deepEqual({ ...first.environment, BERTH_PUBLIC_URL: "" }, { ...second.environment, BERTH_PUBLIC_URL: "" });
  assert.deepEqual(
    parse(read("deploy/compose/targets.yml"))[0].targets,
    nodes().map(([name]) => `${name}:7402`),
  );
});

test("the stack mounts only files that exist, and publishes only on loopback", () => {
  for (const { volumes = [], ports = [], build } of Object.values(services())) {
    for (const { source } of volumes.filter(({ type }) => type === "bind")) assert.ok(existsSync(source), source);
    for (const port of ports) assert.equal(port.host_ip, "127.0.0.1");
    if (build) assert.ok(existsSync(`${build.context}/${build.dockerfile}`));
  }
});

test("no secret has a default", () => {
  for (const name of Object.keys(SECRETS)) assert.throws(() => services({ ...SECRETS, [name]: "" }), new RegExp(name));
});
