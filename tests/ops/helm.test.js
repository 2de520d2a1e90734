import assert from "node:assert/strict";
import { test } from "node:test";
import { parse, parseAllDocuments } from "yaml";
import { assertSettingsExist, startBerth } from "./support/berth.js";
import { read, run } from "./support/system.js";

const CHART = "deploy/helm/berth";
const EVERYTHING = [
  "--set=autoscaling.enabled=true,serviceMonitor.enabled=true,tls.secretName=certificate,tls.http3=true",
  "--set=extraArgs={--max-instances=64},extraEnv[0].name=OTEL_SERVICE_NAME,extraEnv[0].value=edge",
  "--set=nodeSelector.pool=mcp,shutdown.drainSeconds=60",
];

function render(flags = []) {
  const objects = parseAllDocuments(run("helm", ["template", "edge", CHART, ...flags])).map((each) => each.toJS());
  const find = (kind) => objects.find((object) => object.kind === kind);
  const { metadata, spec: pod } = find("Deployment").spec.template;
  return { objects, find, labels: metadata.labels, pod, container: pod.containers[0] };
}

const selects = (selector, labels) => Object.entries(selector).every(([name, value]) => labels[name] === value);

for (const [name, flags] of Object.entries({ "by default": [], "with everything on": EVERYTHING })) {
  test(`${name}, the chart lints and uses only settings that berth has`, () => {
    assert.match(run("helm", ["lint", "--strict", CHART, ...flags]), /0 chart\(s\) failed/);
    assertSettingsExist(JSON.stringify(render(flags).container));
  });

  test(`${name}, the services and the disruption budget find the pods`, () => {
    const { objects, find, labels, container } = render(flags);
    assert.ok(selects(find("PodDisruptionBudget").spec.selector.matchLabels, labels));
    const services = objects.filter(({ kind }) => kind === "Service").map(({ spec }) => spec);
    assert.ok(services.every(({ selector }) => selects(selector, labels)));
    const targets = services.flatMap(({ ports }) => ports.map((port) => port.targetPort));
    assert.deepEqual(new Set(targets), new Set(container.ports.map((port) => port.name)));
  });

  test(`${name}, a pod has time to pause and drain`, () => {
    const { pod, container } = render(flags);
    const pause = Number(container.lifecycle.preStop.exec.command[1]);
    const drain = parseInt(container.env.find(({ name }) => name === "BERTH_DRAIN_TIMEOUT").value);
    assert.ok(pause > 0 && pod.terminationGracePeriodSeconds > pause + drain);
  });
}

test("secrets are only referred to", () => {
  const { find, container } = render(["--set=secret.name=mine"]);
  assert.equal(find("Secret"), undefined);
  const referred = container.env.filter((each) => each.valueFrom?.secretKeyRef.name === "mine").map(({ name }) => name);
  assert.deepEqual(referred, ["BERTH_ADMIN_TOKEN", "BERTH_DATABASE_URL", "BERTH_MASTER_KEY"]);
});

test("berth starts with the chart's values, and answers its probes", async (t) => {
  const { container } = render();
  const plain = container.env.filter((each) => "value" in each).map(({ name, value }) => [name, value]);
  const berth = await startBerth([], Object.fromEntries(plain));
  t.after(berth.stop);
  for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
    assert.equal((await fetch(berth.urls[httpGet.port] + httpGet.path)).status, 200);
  }
});

test("the autoscaler takes over the number of replicas", () => {
  assert.equal(render().find("Deployment").spec.replicas, 2);
  const { find } = render(EVERYTHING);
  assert.equal(find("Deployment").spec.replicas, undefined);
  assert.equal(find("HorizontalPodAutoscaler").spec.scaleTargetRef.name, find("Deployment").metadata.name);
});

test("the ServiceMonitor scrapes one service, as the job that the alerts select", () => {
  const { objects, find } = render(EVERYTHING);
  const { selector, jobLabel, endpoints } = find("ServiceMonitor").spec;
  const found = objects.filter(
    ({ kind, metadata }) => kind === "Service" && selects(selector.matchLabels, metadata.labels),
  );
  assert.deepEqual(
    found.map(({ metadata }) => metadata.labels[jobLabel]),
    ["berth"],
  );
  assert.ok(found[0].spec.ports.some(({ name }) => name === endpoints[0].port));
});

test("HTTP/3 without a certificate is refused", () => {
  assert.throws(() => render(["--set=tls.http3=true"]), /tls.http3 needs tls.secretName/);
});

test("the chart is of this release, and agrees with the image", () => {
  assert.equal(parse(read(`${CHART}/Chart.yaml`)).appVersion, /^version = "(.+)"/m.exec(read("Cargo.toml"))[1]);
  const [{ pod, container }, dockerfile] = [render(), read("deploy/Dockerfile")];
  assert.match(dockerfile, new RegExp(`^USER ${pod.securityContext.runAsUser}:`, "m"));
  assert.ok(dockerfile.includes(`BERTH_DATA_DIR=${container.volumeMounts[0].mountPath} `));
  assert.deepEqual(
    dockerfile.match(/(?<=LISTEN=0\.0\.0\.0:)\d+/g).map(Number),
    container.ports.map((port) => port.containerPort),
  );
});
