// A real Prometheus scrapes nodes and relays under load and overload, and answers every shipped query.

import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { after, before, test } from "node:test";
import { startBerth, startRelay } from "./support/berth.js";
import { underLoad } from "./support/load.js";
import { alerts, dashboards, startPrometheus } from "./support/prometheus.js";
import { read, run, scratch, until } from "./support/system.js";

const [PLACES, LINE] = [2, 8];
/** These select series that a sound node never has. */
const NEVER_HERE = ["BerthNoNodes", "BerthShedding", "BerthInternalErrors"];

const queries = dashboards.flatMap(({ uid, panels }) =>
  panels.flatMap(({ title, targets }) => targets.map(({ expr }) => ({ uid, title, query: expr }))),
);
const everyQuery = [...queries.map(({ query }) => query), ...alerts.map(({ expr }) => expr)].join("\n");

let berth, relay, prometheus;
/** An idle node and relay with TLS, whose certificate has three days left. */
let tlsNode, tlsRelay, certificate;
const scrape = async (program = berth) => (await fetch(`${program.urls.metrics}/metrics`)).text();
const instance = (program) => new URL(program.urls.metrics).host;
const nodes = () => [berth, tlsNode].map(instance);
const relays = () => [relay, tlsRelay].map(instance);
const exprOf = (name) => alerts.find(({ alert }) => alert === name).expr;

/** As Grafana does with "All" chosen. */
function expand(query) {
  const values = { __rate_interval: "1m", instance: nodes().join("|"), relay: relays().join("|"), tenant: "steady" };
  return query.replace(/\$(\w+)/g, (_, name) => values[name]);
}

function backpressure(title, labels) {
  const { query } = queries.find((each) => each.uid === "berth-backpressure" && each.title === title);
  return prometheus.peak(expand(query), labels);
}

async function reaches(title, labels, isEnough) {
  let value;
  const what = () => `${title} ${JSON.stringify(labels)}, which peaked at ${value}`;
  await until(what, async () => isEnough((value = await backpressure(title, labels))));
}

async function startWithTls() {
  const folder = scratch();
  const files = ["-keyout", `${folder}/tls.key`, "-out", `${folder}/tls.crt`];
  run("openssl", ["req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=localhost", "-days", "3", ...files]);
  certificate = new X509Certificate(read(`${folder}/tls.crt`));
  const flags = ["--workers=1", `--tls-cert=${folder}/tls.crt`, `--tls-key=${folder}/tls.key`];
  tlsNode = await startBerth(flags);
  tlsRelay = await startRelay(berth.urls.mcp, flags);
}

before(async () => {
  berth = await startBerth(["--workers=2", `--audit-log=${scratch()}/audit.jsonl`]);
  relay = await startRelay(berth.urls.mcp, ["--workers=1"]);
  await relay.untilReadiness(200);
  await startWithTls();
  prometheus = await startPrometheus(nodes(), relays());
  // Only one tenant has a line, since the admission queue adds up all of them.
  await berth.deploy("steady", "demo", { queued_calls: 0 });
  await berth.deploy("greedy", "hostile", { queued_calls: 0, call_timeout_ms: 1500 });
  await berth.deploy("crowded", "hostile", { calls_in_flight: PLACES, queued_calls: LINE });
});
after(() => Promise.all([prometheus, tlsRelay, tlsNode, relay, berth].map((program) => program?.stop())));

const ordinaryLoad = () => [
  [4, async () => assert.equal((await berth.call("steady", "echo", { text: "hi" })).result.content[0].text, "hi")],
  [1, async () => assert.ok((await berth.call("steady", "echo", { text: 1 })).result.isError)],
  [1, async () => assert.equal((await berth.call("steady", "echo", { text: "hi" }, relay.urls.mcp)).status, 200)],
  [1, () => berth.call("steady", "countdown", { steps: 1, interval_ms: 1 })],
  [1, async () => assert.ok((await berth.call("greedy", "trap")).result.isError)],
];

test("under load, no call waits or is refused", async () => {
  const answered = 'sum(berth_requests_total{tenant="steady", outcome="ok"})';
  await underLoad(ordinaryLoad(), () => until("100 calls", async () => (await prometheus.peak(answered)) > 100));
  assert.equal(await backpressure("Queue fill", { queue: "admission" }), 0);
  assert.equal(await backpressure("Queue rejections"), 0);
  assert.equal(await backpressure("Limited (429)"), 0);
});

test("under overload, the backpressure panels show the queues filling", async () => {
  const overload = [
    [3 * (PLACES + LINE), () => berth.call("crowded", "sleep", { ms: 300 })],
    [6, () => berth.call("greedy", "spin")],
  ];
  const [admission, crowded] = [{ queue: "admission" }, { tenant: "crowded" }];
  await underLoad([...ordinaryLoad(), ...overload], async () => {
    await reaches("Queue fill", admission, (share) => share === 1);
    await reaches("Fullest queue", {}, (share) => share === 1);
    await reaches("Queue depth", admission, (depth) => depth === LINE);
    await reaches("Queue depth", { queue: "compute" }, (depth) => depth > 0);
    await reaches("Queue wait", admission, (seconds) => seconds > 0.25);
    await reaches("Rejections by queue", admission, (rate) => rate > 0);
    await reaches("Queued calls by tenant", crowded, (calls) => calls === LINE);
    await reaches("Running calls by tenant", crowded, (calls) => calls === PLACES);
    await reaches("Refusals by tenant", { ...crowded, outcome: "limited" }, (rate) => rate > 0);
    await reaches("Compute load", {}, (share) => share > 0);
  });
  assert.equal(await backpressure("Refusals by tenant", { tenant: "steady" }), undefined);
});

test("increase() counts the whole of a new server's first burst", async () => {
  const CALLS = 20;
  await berth.deploy("newcomer", "demo", { queued_calls: 0 });
  for (let call = 0; call < CALLS; call++) await berth.call("newcomer", "echo", { text: "hi" });
  for (const metric of ["berth_requests_total", "berth_request_duration_seconds_count", "berth_plugin_calls_total"]) {
    const series = `${metric}{tenant="newcomer"}`;
    await until(series, async () => (await prometheus.peak(`sum(${series})`)) === CALLS);
    assert.equal(await prometheus.peak(`sum(min_over_time(${series}[1h]))`), 0, metric);
    // It extrapolates, and so can be more.
    assert.ok((await prometheus.peak(`sum(increase(${series}[1h]))`)) >= CALLS, metric);
  }
});

test("failed calls' records and their usage are written, and no alert says otherwise", async () => {
  await until("records", async () => (await prometheus.peak("berth_call_records_written_total")) > 0);
  for (const name of ["BerthCallRecordsDropped", "BerthUsageNotWritten", "BerthTasksOverdue", "BerthSpansDropped"]) {
    assert.equal(await prometheus.peak(exprOf(name)), undefined, name);
  }
});

test("a certificate with three days left sets off the warning, for a node and for a relay", async () => {
  const expiry = "berth_tls_certificate_expiry_timestamp_seconds";
  for (const program of [tlsNode, tlsRelay]) {
    const labels = { instance: instance(program) };
    assert.equal(await prometheus.peak(expiry, labels), Date.parse(certificate.validTo) / 1000);
    assert.notEqual(await prometheus.peak(exprOf("BerthCertificateExpiring"), labels), undefined);
  }
  assert.equal(await prometheus.peak(exprOf("BerthCertificateLastDay")), undefined);
  // A zero would read as a certificate that expired long ago.
  for (const program of [berth, relay]) {
    assert.equal(await prometheus.peak(expiry, { instance: instance(program) }), undefined);
  }
});

test("promtool finds nothing wrong with the metrics", async () => {
  for (const program of [berth, relay, tlsNode, tlsRelay]) {
    assert.equal(run("sh", ["-c", "promtool check metrics 2>&1"], { input: await scrape(program) }), "");
  }
});

test("every panel has data", async () => {
  for (const { uid, title, query } of queries) {
    assert.notEqual(await prometheus.peak(expand(query)), undefined, `${uid}, ${title}: ${query}`);
  }
});

test("every dashboard variable has values", async () => {
  for (const { query } of dashboards.flatMap((each) => each.templating.list).filter(({ type }) => type === "query")) {
    const [, selector, label] = /^label_values\((.+), (\w+)\)$/.exec(query);
    assert.notDeepEqual(await prometheus.api(`label/${label}/values`, { "match[]": selector }), [], query);
  }
});

test("no dashboard takes a relay for a node, or a node for a relay", async () => {
  for (const { uid, templating } of dashboards) {
    const { name, query, allValue } = templating.list.find((each) => /, instance\)$/.test(each.query));
    const offered = await prometheus.api("label/instance/values", { "match[]": /\((.+), /.exec(query)[1] });
    assert.deepEqual(new Set(offered), new Set(uid === "berth-relay" ? relays() : nodes()));
    // Without one, "All" is the values offered.
    assert.equal(allValue, undefined);
    for (const each of queries.filter((each) => each.uid === uid)) {
      assert.ok(each.query.includes(`instance=~"$${name}"`), each.query);
    }
  }
});

test("a sound relay sets off no alert", async () => {
  for (const { alert, expr } of alerts) {
    assert.equal(await prometheus.peak(expr, { instance: instance(relay) }), undefined, alert);
  }
});

test("every alert is evaluated, and would fire without its threshold", async () => {
  const rules = (await prometheus.api("rules")).groups.flatMap((group) => group.rules);
  const health = Object.fromEntries(rules.map((rule) => [rule.name, rule.health]));
  assert.deepEqual(health, Object.fromEntries(alerts.map(({ alert }) => [alert, "ok"])));
  for (const { alert, expr } of alerts.filter(({ alert }) => !NEVER_HERE.includes(alert))) {
    assert.notEqual(await prometheus.peak(expr.replace(/ (>|<|==) [\d.]+/g, " >= 0")), undefined, alert);
  }
});

test("the queries name only metrics and outcomes that exist", async () => {
  const metrics = await prometheus.api("label/__name__/values");
  assert.deepEqual(
    everyQuery.match(/\b(berth|process)_\w+/g).filter((name) => !metrics.includes(name)),
    [],
  );
  const { requests } = await berth.admin("GET", "/status");
  const ofNodes = everyQuery.replace(/berth_relay_\w+\{[^}]*\}/g, "");
  const outcomes = ofNodes.match(/(?<=outcome=~?")[^"]+/g).flatMap((pattern) => pattern.split("|"));
  assert.deepEqual(
    outcomes.filter((outcome) => !(outcome in requests)),
    [],
  );
});

// A series that appeared with its first event would hide that event from increase().
test("a relay exports each series that the queries select, before anything has happened to it", async () => {
  const exported = await scrape(relay);
  const selectors = [...everyQuery.matchAll(/(berth_relay_\w+)\{(state|reason|outcome)=~?"([^"]+)"/g)];
  assert.notEqual(selectors.length, 0);
  for (const [, metric, label, pattern] of selectors) {
    for (const value of pattern.split("|")) assert.match(exported, new RegExp(`^${metric}\\{${label}="${value}"`, "m"));
  }
});

test("the manual lists exactly the metrics that berth has", async () => {
  const listed = read("docs/operations.md").match(/(?<=^\| `)(berth|process)_\w+/gm);
  const exported = (await scrape(berth)) + (await scrape(tlsNode));
  assert.deepEqual(new Set(listed), new Set(exported.match(/(?<=^# TYPE )\w+/gm)));
});

// Last, since it stops the node.
test("a relay that loses its node sets off the alert", async () => {
  const expr = exprOf("BerthRelayHasNoNode");
  await berth.stop();
  await until("the alert", async () => (await prometheus.peak(expr, { instance: instance(relay) })) === 0);
});
