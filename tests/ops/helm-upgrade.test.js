// Real upgrades against a real API server. HTTP/3 gives a TCP and a UDP port one number, which a patch can confuse.

import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { after, before, test } from "node:test";
import { startKubernetes } from "./support/kubernetes.js";
import { run, scratch } from "./support/system.js";

const CHART = "deploy/helm/berth";
const BASE = "--set=tls.secretName=certificate,relay.enabled=true,relay.service.type=LoadBalancer";
const HTTP3 = "--set=tls.http3=true";
const ON_443 = "--set=service.port=443,relay.service.port=443";

const isHelm3 = run("helm", ["version", "--short"]).startsWith("v3.");
/** Has Helm 4 patch as Helm 3 does. The release's later upgrades then do the same. */
const CLIENT_SIDE = isHelm3 ? [] : ["--server-side=false"];
const NEEDS_HELM_4 = { skip: isHelm3 && "Helm 3 has no server-side apply" };

let cluster;
before(async () => (cluster = await startKubernetes()));
after(() => cluster?.stop());

/** Installs a release in a namespace of its own. */
function install(namespace, flags, chart = CHART) {
  const helm = (...args) => cluster.run("helm", [...args, `--namespace=${namespace}`]);
  helm("install", "berth", chart, "--create-namespace", BASE, ...flags);

  function get(kind, name) {
    return JSON.parse(cluster.run("kubectl", ["get", kind, name, `--namespace=${namespace}`, "--output=json"]));
  }

  /** For the nodes and the relay, where each port of the Service leads. */
  function routes() {
    return ["berth", "berth-relay"].map((name) => {
      const [container] = get("deployment", name).spec.template.spec.containers;
      return get("service", name).spec.ports.map(({ port, protocol, targetPort }) => {
        const target = container.ports.find((each) => each.name === targetPort && each.protocol === protocol);
        return `${protocol} ${port} to ${target?.containerPort}`;
      });
    });
  }

  return { helm, get, routes, upgrade: (...more) => helm("upgrade", "berth", CHART, BASE, ...more) };
}

const expectedRoutes = (protocols, port = 7400) =>
  [7400, 7410].map((target) => protocols.map((protocol) => `${protocol} ${port} to ${target}`));

/** Expects the upgrade to be refused without effect, runs the commands in the error, and upgrades again. */
function upgradeAsAdvised(release, ...flags) {
  const routesBefore = release.routes();
  let commands;
  assert.throws(
    () => release.upgrade(...flags),
    ({ stderr }) => {
      assert.match(stderr, /would lose one of them/);
      commands = stderr.match(/^kubectl .+$/gm);
      return true;
    },
  );
  assert.deepEqual(release.routes(), routesBefore);
  for (const command of commands) cluster.run("sh", ["-c", command]);
  release.upgrade(...flags);
}

test("server-side upgrades turn HTTP/3 on, move its port and turn it off", NEEDS_HELM_4, () => {
  const release = install("server-side", []);
  release.upgrade(HTTP3);
  assert.deepEqual(release.routes(), expectedRoutes(["TCP", "UDP"]));
  release.upgrade(HTTP3, ON_443);
  assert.deepEqual(release.routes(), expectedRoutes(["TCP", "UDP"], 443));
  release.upgrade();
  assert.deepEqual(release.routes(), expectedRoutes(["TCP"]));
});

test("client-side upgrades do the same after the commands that the chart gives, and keep the address", () => {
  const release = install("client-side", CLIENT_SIDE);
  function address() {
    const { clusterIP, ports } = release.get("service", "berth-relay").spec;
    return [clusterIP, ports[0].nodePort];
  }
  const addressBefore = address();
  upgradeAsAdvised(release, HTTP3);
  assert.deepEqual(release.routes(), expectedRoutes(["TCP", "UDP"]));
  upgradeAsAdvised(release, HTTP3, ON_443);
  assert.deepEqual(release.routes(), expectedRoutes(["TCP", "UDP"], 443));
  release.upgrade(ON_443);
  assert.deepEqual(release.routes(), expectedRoutes(["TCP"], 443));
  assert.deepEqual(address(), addressBefore);
});

test("a client-side upgrade that changes no port needs no command, and leaves the relay's pods alone", () => {
  const release = install("same-ports", [...CLIENT_SIDE, HTTP3]);
  const relayPods = () => release.get("deployment", "berth-relay").spec.template;
  const podsBefore = relayPods();
  release.upgrade(HTTP3, "--set=image.tag=next,service.type=NodePort");
  assert.deepEqual(release.routes(), expectedRoutes(["TCP", "UDP"]));
  assert.deepEqual(relayPods(), podsBefore);
});

test("without the check an upgrade loses the TCP ports, and the next upgrade has them restored", () => {
  const unchecked = scratch();
  cpSync(CHART, unchecked, { recursive: true });
  rmSync(`${unchecked}/templates/port-check.yaml`);
  const release = install("unchecked", CLIENT_SIDE, unchecked);
  release.helm("upgrade", "berth", unchecked, BASE, HTTP3);
  assert.deepEqual(release.routes(), expectedRoutes(["UDP"]));
  upgradeAsAdvised(release, HTTP3);
  assert.deepEqual(release.routes(), expectedRoutes(["TCP", "UDP"]));
});

test("a release that moves to server-side apply can remove the ports that the commands added", NEEDS_HELM_4, () => {
  const release = install("moved", CLIENT_SIDE);
  upgradeAsAdvised(release, HTTP3, "--server-side=true");
  release.upgrade();
  assert.deepEqual(release.routes(), expectedRoutes(["TCP"]));
  release.helm("rollback", "berth");
  assert.deepEqual(release.routes(), expectedRoutes(["TCP", "UDP"]));
});
