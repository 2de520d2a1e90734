// The image and the Compose stack, as far as they can be checked without a container engine.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";
import { assertSettingsExist, startBerth, startRelay } from "./support/berth.js";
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
const nodes = () => Object.entries(services()).filter(([, service]) => service.build && !service.command);

function checkHealth(url) {
  const [program, ...args] = JSON.parse(/^HEALTHCHECK[^[]+(.+)$/m.exec(dockerfile)[1]);
  run(program, args, { env: { ...plainEnv, BERTH_METRICS_LISTEN: new URL(url).host } });
}

test("the image sets only variables that berth has", () => {
  assertSettingsExist(dockerfile.match(/BERTH_\w+/g).join(" "));
});

test("the image's health check tells a running berth from none", async (t) => {
  const berth = await startBerth();
  t.after(berth.stop);
  checkHealth(berth.urls.metrics);
  assert.throws(() => checkHealth(berth.urls.admin), { status: 1 });
  await berth.stop();
  assert.throws(() => checkHealth(berth.urls.metrics), { status: 1 });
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

test("the stack's relay reaches both nodes, holds no secret, and is scraped", () => {
  const { relay, prometheus } = services();
  const port = (name) => Number(relay.environment[name].split(":")[1]);
  assert.deepEqual(relay.command, ["relay"]);
  assertSettingsExist(JSON.stringify(relay.environment), "relay");
  assert.deepEqual(
    relay.environment.BERTH_UPSTREAM.split(","),
    nodes().map(([name]) => `http://${name}:7400`),
  );
  assert.equal(relay.ports[0].target, port("BERTH_LISTEN"));
  assert.deepEqual(parse(read("deploy/compose/relay-targets.yml"))[0].targets, [
    `relay:${port("BERTH_METRICS_LISTEN")}`,
  ]);
  const mounted = prometheus.volumes.map(({ target }) => target);
  for (const job of parse(read("ops/prometheus/prometheus.yml")).scrape_configs) {
    assert.ok(mounted.includes(`/etc/prometheus/${job.file_sd_configs[0].files[0]}`), job.job_name);
  }
});

test("nothing ties the relay's container to a node's", () => {
  const { relay, ...others } = services();
  // Compose then names the image after the service.
  assert.equal(relay.image, undefined);
  assert.equal(relay.depends_on, undefined);
  for (const { depends_on = {} } of Object.values(others)) assert.ok(!("relay" in depends_on));
});

test("a relay starts with the image's variables and the stack's, and passes the health check", async (t) => {
  const berth = await startBerth([], { BERTH_TRUSTED_PROXY: nodes()[0][1].environment.BERTH_TRUSTED_PROXY });
  t.after(berth.stop);
  const ofImage = Object.fromEntries([...dockerfile.matchAll(/(BERTH_\w+)=(\S+)/g)].map((match) => match.slice(1)));
  const relay = await startRelay(berth.urls.mcp, [], {
    ...ofImage,
    ...services().relay.environment,
    BERTH_UPSTREAM: berth.urls.mcp,
  });
  t.after(relay.stop);
  await relay.untilReadiness(200);
  checkHealth(relay.urls.metrics);
});

test("each service keeps its published ports", () => {
  const published = (name) => services()[name].ports.map((port) => Number(port.published));
  assert.deepEqual(["berth-1", "berth-2", "relay"].map(published), [[7400, 7401], [7410, 7411], [7420]]);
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
