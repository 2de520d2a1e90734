// The embedded console in Chromium: policies, suspension, role bindings and a server's OAuth settings.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { useConsole } from "./support/browser.js";

const ui = useConsole({ withProvider: true });
afterEach(() => ui.berth.admin("PUT", "/policy", {}));

const fact = (label) => ui.page.locator(`dt:text-is("${label}") + dd`).innerText();

test("the default policy tells a list that is empty from one that is not set", async () => {
  await ui.berth.admin("PUT", "/policy", { issuers: ["https://*.example.com"], audiences: ["mcp"] });
  await ui.open("/policy");
  await ui.field("Set Audiences").uncheck();
  await ui.field("Set Access modes").check();
  await ui.field("OAuth tokens").check();
  await ui.field("Set Allowed hosts").check();
  await ui.field("Set Longest life of a key").check();
  await ui.field("Longest life of a key").fill("1 day");
  await ui.field("Set Private networks").check();
  await ui.field("Private networks").fill("not a network");
  await ui.button("Save").click();
  assert.match(await ui.alert(), /Not accepted/);
  await ui.field("Private networks").fill("10.20.0.0/16");
  await ui.save("Saved the default policy.");
  await ui.fits("default-policy");
  assert.deepEqual(await ui.berth.admin("GET", "/policy"), {
    auth: ["oauth"],
    issuers: ["https://*.example.com"],
    allowed_hosts: [],
    private_networks: ["10.20.0.0/16"],
    max_key_lifetime_seconds: 86400,
  });
});

test("a tenant's policy replaces the default's settings, and a server in breach has a warning", async () => {
  await ui.berth.admin("PUT", "/tenants/bounded", {});
  await ui.berth.admin("PUT", "/tenants/bounded/servers/open", { auth: "none" });
  await ui.berth.admin("PUT", "/policy", { max_key_lifetime_seconds: 7_776_000, allowed_hosts: [] });
  await ui.open("/tenants/bounded/policy");
  await ui.field("Set Access modes").check();
  await ui.field("OAuth tokens").check();
  await ui.save("Saved the policy.");
  assert.deepEqual((await ui.berth.admin("GET", "/tenants/bounded")).policy, { auth: ["oauth"] });
  assert.deepEqual(await Promise.all(["Access modes", "Longest life of a key", "Allowed hosts", "Issuers"].map(fact)), [
    "OAuth tokens (its own)",
    "90 days (the default)",
    "None (the default)",
    "All",
  ]);
  await ui.fits("tenant-policy");

  await ui.follow("Servers");
  await ui.row("open").getByText("1 warning").waitFor();
  await ui.button("New server").click();
  await ui.field("Name").fill("permitted");
  await ui.inDialog("Create");
  await ui.heading("permitted");
  assert.equal((await ui.berth.admin("GET", "/tenants/bounded/servers/permitted")).auth, "oauth");
  await ui.follow("bounded");
  await ui.follow("open");
  await ui.sees((await ui.berth.admin("GET", "/tenants/bounded/servers/open")).warnings[0]);
  await ui.fits("server-warning");
});

test("a tenant is suspended and resumed, and keeps the rest of its policy", async () => {
  const policy = { auth: ["none"] };
  await ui.berth.admin("PUT", "/tenants/paused", { policy });
  await ui.berth.admin("PUT", "/tenants/paused/servers/tools", { auth: "none" });
  await ui.open("/tenants/paused/policy");
  await ui.button("Suspend").click();
  await ui.inDialog("Suspend");
  await ui.sees("paused is suspended");
  assert.equal((await ui.berth.call("paused", "any")).status, 403);
  await ui.navigate("Tenants");
  await ui.row("paused").getByText("suspended").waitFor();
  await ui.page.goBack();
  await ui.button("Resume").click();
  await ui.inDialog("Resume");
  await ui.sees("Resumed paused.");
  assert.deepEqual((await ui.berth.admin("GET", "/tenants/paused")).policy, policy);
});

test("role bindings are added, edited and removed", async () => {
  const path = "/tenants/bound";
  const stored = async () => (await ui.berth.admin("GET", path)).roles;
  const first = ui.provider.binding("viewer", "staff");
  await ui.berth.admin("PUT", path, { roles: [first] });
  await ui.open(`${path}/roles`);
  await ui.button("New binding").click();
  await ui.field("Role").selectOption("Deployer: releases plugins");
  await ui.field("Issuer").fill(ui.provider.url);
  await ui.field("Servers").fill("tools");
  await ui.entry("claim 1").getByRole("button", { name: "Remove" }).click();
  await ui.inDialog("Save");
  assert.match(await ui.alert(), /claims/);
  await ui.add("claim", { Claim: "groups", Value: "<b>ci</b>" });
  await ui.fits("binding");
  await ui.inDialog("Save");
  await ui.row("groups = <b>ci</b>").waitFor();
  await ui.fits("bindings");
  assert.deepEqual(await stored(), [first, ui.provider.binding("deployer", "<b>ci</b>", { servers: ["tools"] })]);

  await ui.row("deployer").getByRole("button", { name: "Edit" }).click();
  await ui.field("Role").selectOption("Admin: manages the tenant");
  await ui.inDialog("Save");
  await ui.row("admin").waitFor();
  const second = ui.provider.binding("admin", "<b>ci</b>");
  assert.deepEqual(await stored(), [first, second]);

  // Somebody else changes the list while the page is open.
  const third = ui.provider.binding("admin", "leads");
  await ui.berth.admin("PUT", path, { roles: [second, third] });
  await ui.row("staff").getByRole("button", { name: "Remove" }).click();
  await ui.inDialog("Remove");
  assert.match(await ui.alert(), /Somebody else changed this/);
  await ui.inDialog("Load the current values");
  await ui.row("leads").waitFor();
  await ui.row("<b>ci</b>").getByRole("button", { name: "Remove" }).click();
  await ui.inDialog("Remove");
  await ui.sees("Removed the binding.");
  assert.deepEqual(await stored(), [third]);
});

test("a tenant's forms keep what they do not edit", async () => {
  const path = "/tenants/whole";
  const settings = { limits: { weight: 3, user_connections: 9 }, roles: [ui.provider.binding("viewer", "staff")] };
  const policy = { auth: ["none", "key"], filters: [], max_key_lifetime_seconds: 90_001, suspended: true };
  const before = await ui.berth.admin("PUT", path, { ...settings, policy });
  await ui.open();
  await ui.heading("Overview");
  for (const tab of ["limits", "policy"]) {
    await ui.go(`${path}/${tab}`);
    await ui.page.locator(`.tabs [aria-current][href$=${tab}]`).waitFor();
    await ui.save(`Saved the ${tab}.`);
    assert.deepEqual(await ui.berth.admin("GET", path), before);
  }
});

test("a server takes keys and OAuth, and keeps its OAuth settings while they are hidden", async () => {
  const path = "/tenants/mixed/servers/tools";
  await ui.berth.admin("PUT", "/tenants/mixed", {});
  const before = await ui.berth.admin("PUT", path, { rules: [{ subjects: ["first-user@example.com"], tools: ["*"] }] });
  await ui.open(`${path}/settings`);
  await ui.field("Access").selectOption("API key or OAuth");
  await ui.field("Issuers").fill(ui.provider.url);
  await ui.field("Audiences").fill("api://tools\ntools");
  await ui.field("Required scopes").fill("use");
  await ui.field("Advertised scopes").fill("api://tools/use");
  await ui.field("Groups claim").fill("realm_access.roles");
  await ui.save("Saved the settings.");
  await ui.fits("server-settings");
  const oauth = {
    issuers: [ui.provider.url],
    audiences: ["api://tools", "tools"],
    scopes: ["use"],
    advertised_scopes: ["api://tools/use"],
    claims: { groups: "realm_access.roles" },
  };
  const saved = await ui.berth.admin("GET", path);
  assert.deepEqual(saved, { ...before, auth: "key_or_oauth", oauth, etag: saved.etag });

  await ui.page.reload();
  await ui.field("Access").selectOption("API key");
  assert.ok(await ui.field("Audiences").isHidden());
  await ui.save("Saved the settings.");
  const after = await ui.berth.admin("GET", path);
  assert.deepEqual(after, { ...before, oauth, etag: after.etag });
});
