// The embedded console in Chromium: call records, usage and plugins' logs.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useConsole } from "./support/browser.js";
import { read, until } from "./support/system.js";

/** Half an hour off the hour, so that a time which is taken for UTC finds nothing. */
const TIME_ZONE = "Asia/Kolkata";
const TRACE = "0123456789abcdef".repeat(2);
const SERVER = "/tenants/acme/servers/tools";

const ui = useConsole({ prepare, pageOptions: { timezoneId: TIME_ZONE }, flags: ["--node-name", "east"] });
const keys = {};
let crash;

function callAs(who, tool, args) {
  return ui.berth.call("acme", tool, args, ui.berth.urls.mcp, { authorization: `Bearer ${keys[who].key}` });
}

const idOf = ({ result }) => result._meta["berth/callId"];

async function prepare() {
  await ui.berth.deploy("acme", "hostile", { calls_per_day: 1000 });
  await ui.berth.deploy("rival", "hostile");
  await ui.berth.admin("PUT", SERVER, { auth: "key" });
  await ui.berth.admin("PUT", "/tenants/acme/servers/idle", {});
  for (const [name, role] of Object.entries({ laptop: "client", "=robot": "client", auditor: "viewer" })) {
    keys[name] = await ui.berth.admin("POST", "/tenants/acme/keys", { name, role });
  }
  for (let count = 0; count < 3; count++) await callAs("laptop", "counter");
  await callAs("laptop", "sleep", { ms: "<b>soon</b>" });
  crash = idOf(await callAs("=robot", "hog"));
  await ui.berth.call("acme", "counter");
  await ui.berth.call("rival", "trap", {}, ui.berth.urls.mcp, { traceparent: `00-${TRACE}-00f067aa0ba902b7-01` });
  await until("the records", async () => (await ui.berth.admin("GET", "/calls")).items.length === 4);
}

const cells = (heading) => ui.page.locator(`td[data-heading="${heading}"]`).allInnerTexts();

async function untilColumn(heading, expected) {
  let found;
  await until(
    () => `${expected} under ${heading}, not ${found}`,
    async () => String((found = await cells(heading))) === String(expected),
  );
}

/** As one types it into a field for a local time. */
function localMinute(time, minutesLater = 0) {
  const date = new Date(Date.parse(time) + minutesLater * 60_000);
  return date.toLocaleString("sv-SE", { timeZone: TIME_ZONE }).slice(0, 16).replace(" ", "T");
}

test("a viewer finds a call by principal and local time, and reads why it failed", async () => {
  const record = await ui.berth.admin("GET", `/calls/${crash}`);
  await ui.open("/tenants/acme/calls", keys.auditor.key);
  await ui.row("No valid credential").getByText("Unknown").waitFor();
  assert.equal((await cells("Time")).length, 3);
  await ui.fits("calls");

  await ui.field("Principal").fill("=robot");
  await ui.field("From (local time)").fill(localMinute(record.time, 1));
  await ui.sees("Nothing matches.");
  await ui.field("From (local time)").fill(localMinute(record.time));
  await ui.field("To (local time)").fill(localMinute(record.time));
  await untilColumn("Tool", ["hog"]);

  await ui.page.locator("tbody").getByRole("link").click();
  await ui.heading("Call");
  assert.ok(ui.page.url().endsWith(`#/tenants/acme/calls/${crash}`));
  const shown = await ui.page.getByRole("main").innerText();
  const expected = [crash, "Limit reached", record.detail, "=robot", record.principal, "hostile, version 1", "east"];
  for (const text of expected) assert.ok(shown.includes(text), text);
  await ui.fits("call");

  await ui.page.goBack();
  await untilColumn("Tool", ["hog"]);
  assert.equal(await ui.field("To (local time)").inputValue(), localMinute(record.time));
});

test("the operator searches all tenants by tenant, server, tool, reason and id", async () => {
  await ui.open("/calls");
  await untilColumn("Server", ["rival / tools", ...Array(3).fill("acme / tools")]);
  await ui.field("Reason").selectOption("Bad arguments");
  await untilColumn("Tool", ["sleep"]);
  await ui.field("Reason").selectOption("Any");
  await ui.field("Tenant").fill("rival");
  await untilColumn("Tool", ["trap"]);
  await ui.field("Server").fill("idle");
  await ui.sees("Nothing matches.");
  await ui.field("Call or trace id").fill(TRACE);
  await untilColumn("Tool", ["trap"]);
  await ui.field("Call or trace id").fill(` ${crash} `);
  await untilColumn("Tool", ["hog"]);
  await ui.page.locator("tbody").getByRole("link").click();
  await ui.follow("Other calls of this principal");
  await ui.heading("Calls");
  await untilColumn("Tool", ["hog"]);
  await ui.field("Tool").fill("sleep");
  await ui.sees("Nothing matches.");
});

test("a server's tab has only its calls, and a tenant cannot open another's record", async () => {
  const [foreign] = (await ui.berth.admin("GET", "/tenants/rival/calls")).items;
  await ui.open("/tenants/acme/servers/idle/calls", keys.auditor.key);
  await ui.sees("No call has failed or been refused lately.");
  await ui.go(`${SERVER}/calls`);
  await ui.row("Bad arguments").waitFor();
  await ui.field("Call or trace id").fill(foreign.id);
  await ui.sees("Nothing matches.");
  await ui.go(`/tenants/acme/calls/${foreign.id}`);
  await ui.sees("There is no record with this id.");
});

test("a tenant's usage has its quota, totals, groups and a CSV file", async () => {
  // From long ago, in case a month has begun since the calls.
  await ui.open("/tenants/acme/usage?from=2026-01-01", keys.auditor.key);
  const quota = ui.page.getByRole("meter", { name: "Calls today" });
  const [{ used }] = (await ui.berth.admin("GET", "/tenants/acme/usage")).quotas;
  assert.equal(await quota.getAttribute("aria-valuenow"), String(used));
  await ui.sees(`${used} of 1,000`);
  assert.match(await ui.page.locator(".figures").innerText(), /^Calls\s+5\s+Failed\s+2\s+Refused\s+1\s/);

  await ui.field("Group by").selectOption("server, tool");
  await ui.field("Order").selectOption("Calls, most first");
  await ui.page.locator("tbody tr").first().getByText("counter").waitFor();
  await ui.field("Group by").selectOption("principal");
  await ui.row("=robot").waitFor();
  await ui.fits("usage");

  const [download] = await Promise.all([ui.page.waitForEvent("download"), ui.button("Download CSV").click()]);
  assert.match(download.suggestedFilename(), /^usage-acme-2026-01-01-[\d-]{10}\.csv$/);
  const csv = read(await download.path());
  assert.match(csv, /^principal,principal_name,calls,errors,/);
  assert.match(csv, /,laptop,4,1,/);

  await ui.field("Last day (UTC)").fill("2026-01-31");
  await ui.sees("No usage in this period matches.");
});

test("the operator's usage has every tenant", async () => {
  await ui.open("/usage?from=2026-01-01");
  await untilColumn("Tenant", ["acme", "rival"]);
  assert.deepEqual(await cells("Calls"), ["5", "1"]);
  await ui.field("Tenant").fill("rival");
  await untilColumn("Tenant", ["rival"]);
  await ui.fits("all-usage");
});

test("a record that has not been written yet is waited for, and has the plugin's log lines", async () => {
  await ui.berth.admin("PUT", "/tenants/rival", { limits: { sampled_calls_per_million: 1_000_000 } });
  await ui.berth.call("rival", "chatter", { lines: 2 });
  const newest = async () => (await ui.berth.admin("GET", "/tenants/rival/calls?tool=chatter")).items[0];
  const path = `/tenants/rival/calls/${(await until("a record", newest)).id}`;
  await ui.page.route(`**/v1${path}`, (route) => route.fulfill({ status: 404 }), { times: 2 });
  await ui.open(path);
  await ui.sees("There is no record with this id.");
  await ui.sees("recorded as a sample");
  assert.match(await ui.page.getByRole("log").innerText(), /line 1.*line 2.*printed 2 lines/s);
});

test("the log follows a plugin, shows each line once, and is readable on a phone", async () => {
  await ui.berth.deploy("chatty", "hostile");
  await ui.open("/tenants/chatty/servers/tools/plugins/hostile/logs");
  for (const lines of [2, 3]) {
    await ui.berth.call("chatty", "chatter", { lines });
    await ui.sees(`printed ${lines} lines`);
  }
  await ui.sees("line 3");
  assert.equal(await ui.page.getByText("printed 2 lines").count(), 1);
  await ui.fits("logs");
  await ui.page.setViewportSize({ width: 375, height: 720 });
  const { width } = await ui.page.getByText("printed 2 lines").boundingBox();
  assert.ok(width > 250, `a message has ${width} px`);
});
