// The embedded console in Chromium: searching and paging lists, the record of changes, and keys.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useConsole } from "./support/browser.js";
import { until } from "./support/system.js";

const ui = useConsole({ prepare });

async function prepare() {
  for (let number = 100; number < 160; number++) await ui.berth.admin("PUT", `/tenants/team-${number}`, {});
}

const rows = () => ui.page.locator("tbody tr");
const untilRows = (count) => until(`${count} rows`, async () => (await rows().count()) === count);
const newKey = (tenant, settings) => ui.berth.admin("POST", `/tenants/${tenant}/keys`, settings);

test("a search finds a tenant among many, and outlasts Back and a reload", async () => {
  await ui.open("/tenants");
  await ui.field("Search").pressSequentially("AM-157");
  await untilRows(1);
  await ui.follow("team-157");
  await ui.heading("team-157");
  for (const move of ["goBack", "reload"]) {
    await ui.page[move]();
    await ui.heading("Tenants");
    assert.equal(await ui.field("Search").inputValue(), "AM-157");
    assert.equal(await rows().count(), 1);
  }
  await ui.field("Search").fill("nobody & co?");
  await ui.sees("Nothing matches.");
});

test("the page outlasts Back and a reload, and a new search starts at the first", async () => {
  await ui.open("/tenants");
  for (const first of ["team-125", "team-150"]) {
    await ui.button("Next").click();
    await ui.row(first).waitFor();
  }
  await ui.follow("team-159");
  await ui.heading("team-159");
  await ui.page.goBack();
  await ui.sees("Page 3");
  await ui.page.reload();
  await ui.button("Previous").click();
  await ui.row("team-125").waitFor();
  await ui.page.goBack();
  await ui.row("team-150").waitFor();
  await ui.field("Search").fill("team-10");
  await ui.row("team-100").waitFor();
  assert.equal(await rows().count(), 10);
  await ui.fits("tenants");
});

test("a list asks on through short and empty pages", async () => {
  // As the API answers when a search has looked through all that one request may.
  let answers = 0;
  await ui.page.route("**/v1/tenants?*", async (route) => {
    const url = new URL(route.request().url());
    if (answers++ % 2 === 0) return route.fulfill({ json: { items: [], next: url.searchParams.get("after") ?? "a" } });
    url.searchParams.set("limit", Math.min(10, url.searchParams.get("limit")));
    return route.continue({ url: url.href });
  });
  await ui.open("/tenants");
  await ui.row("team-124").waitFor();
  assert.equal(await rows().count(), 25);
  await ui.button("Next").click();
  await rows().first().getByText("team-125").waitFor();
});

test("while the next page loads, nothing can be begun in the last", async () => {
  await ui.open("/tenants");
  const { x, y } = await ui.button("New tenant").boundingBox();
  const loading = new Promise((resolve) => ui.page.route("**/v1/tenants/team-100", resolve));
  await ui.follow("team-100");
  const route = await loading;
  await ui.page.mouse.click(x + 10, y + 10);
  await route.continue();
  await ui.heading("team-100");
  assert.equal(await ui.page.locator("dialog").count(), 0);
});

test("servers and keys have a search too", async () => {
  for (const name of ["billing", "support"]) {
    await ui.berth.admin("PUT", `/tenants/team-101/servers/${name}`, {});
    await newKey("team-101", { name });
  }
  await ui.open("/tenants/team-101");
  for (const [tab, heading] of Object.entries({ Keys: "API keys", Servers: "Servers" })) {
    await ui.follow(tab);
    await ui.heading(heading);
    await ui.field("Search").fill("supp");
    await untilRows(1);
    await ui.row("support").waitFor();
  }
});

test("the changes say who changed a limit, and from what to what", async () => {
  const tenant = "/tenants/team-130";
  await ui.berth.admin("PUT", tenant, { limits: { weight: 2 } });
  await ui.berth.admin("PUT", tenant, { limits: { weight: 5, memory_bytes: 512 << 20 } });
  const { key } = await newKey("team-130", { name: "release job", role: "admin" });
  await ui.berth.admin("PUT", `${tenant}/servers/tools`, {});
  await ui.berth.admin("PUT", `${tenant}/servers/tools`, { auth: "none", instructions: "<b>Be brief.</b>" }, key);

  await ui.open("/audit");
  await ui.field("Tenant").fill("team-130");
  await untilRows(6);
  await ui.fits("changes-filtered");
  await ui.field("Search").fill("limits.weight");
  await untilRows(2);
  const [newest, oldest] = await rows().allInnerTexts();
  assert.match(newest, /operator.*limits.memory_bytes not set → 536870912 \(512 MiB\)\s+limits.weight 2 → 5/s);
  assert.match(oldest, /limits.weight not set → 2/);

  await ui.go(`${tenant}/audit?action=server`);
  await ui.heading("team-130");
  assert.equal(await rows().count(), 2);
  await ui.field("Actor").fill("release job");
  await untilRows(1);
  assert.match(await rows().innerText(), /release job.*auth "key" → "none".*"<b>Be brief.<\/b>"/s);
  await ui.field("To (local time)").fill("2020-01-01T00:00");
  await ui.sees("Nothing matches.");
});

test("a filter that the API refuses is explained beside the filters", async () => {
  await ui.open("/audit?after=nonsense");
  assert.match(await ui.alert(), /after/);
  await ui.button("Previous").click();
  await untilRows(25);
});

test("a long key name leaves the table readable", async () => {
  const name = "continuous_integration_production1";
  const scopes = ["issues:read", "issues:write", "https://api.example.com/deployments.readwrite"];
  await newKey("team-102", { name, scopes, groups: ["platform"], expires_in_seconds: 86_400 });
  await ui.open("/tenants/team-102/keys");
  await ui.row(name).waitFor();
  await ui.fits("keys");
  const { height } = await ui.row(name).boundingBox();
  assert.ok(height < 100, `the row is ${height} px high`);
});

test("an expired key is marked, ends its sign-in, and is refused in plain words", async () => {
  const { key } = await newKey("team-103", { name: "brief", role: "viewer", expires_in_seconds: 1 });
  const status = () => fetch(`${ui.berth.urls.admin}/v1/status`, { headers: { authorization: `Bearer ${key}` } });
  await until("its expiry", async () => (await status()).status === 401);
  await ui.open("/tenants/team-103/keys");
  await ui.row("brief").getByText("expired").waitFor();

  await ui.page.evaluate(`sessionStorage.setItem("berth.credential", "${key}")`);
  await ui.heading("Sign in");
  assert.match(await ui.alert(), /Your token or key has expired, or was revoked/);

  for (const token of [key, "not-the-token"]) {
    await ui.page.reload();
    await ui.open("/", token);
    assert.match(
      await ui.alert(),
      /^berth does not accept this token or key.\s+It may be mistyped, expired or revoked/,
    );
  }
  await ui.fits("wrong-token");
});

test("a tenant, a server or a plugin that has changed since it was opened is not deleted", async () => {
  const tenant = "/tenants/team-104";
  const server = `${tenant}/servers/tools`;
  const plugin = `${server}/plugins/redact`;
  await ui.berth.admin("PUT", server, { auth: "none" });
  await ui.berth.admin("PUT", `${plugin}/settings`, {});
  const cases = [
    { kind: "plugin", path: plugin, change: [`${plugin}/settings`, { isolation: "call" }] },
    { kind: "server", path: server, change: [server, { auth: "key" }] },
    { kind: "tenant", path: tenant, change: [tenant, { limits: { weight: 2 } }] },
  ];
  await ui.open();
  await ui.heading("Overview");
  for (const { kind, path, change } of cases) {
    const name = path.split("/").at(-1);
    await ui.go(path);
    await ui.button(`Delete ${kind}`).click();
    await ui.berth.admin("PUT", ...change);
    await ui.field(`Type ${name} to confirm`).fill(name);
    await ui.inDialog("Delete");
    assert.match(await ui.alert(), /Somebody else changed this/);
    assert.equal((await ui.berth.admin("GET", path)).name, name);
  }
});

test("a new server does not replace one of the same name", async () => {
  const path = "/tenants/team-105/servers/tools";
  await ui.open("/tenants/team-105");
  await ui.button("New server").click();
  await ui.berth.admin("PUT", path, { instructions: "Keep me." });
  await ui.field("Name").fill("tools");
  await ui.inDialog("Create");
  assert.match(await ui.alert(), /tools already exists/);
  assert.equal((await ui.berth.admin("GET", path)).instructions, "Keep me.");
});
