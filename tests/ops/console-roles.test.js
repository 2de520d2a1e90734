// The embedded console in Chromium: what each role sees and can do.

import assert from "node:assert/strict";
import { test } from "node:test";
import { component } from "./support/berth.js";
import { useConsole } from "./support/browser.js";
import { ONLY_IN_FULL } from "./support/system.js";

const ui = useConsole({ withProvider: true, prepare });
const [TENANT, SERVER, PLUGIN] = [
  "/tenants/acme",
  "/tenants/acme/servers/tools",
  "/tenants/acme/servers/tools/plugins/demo",
];
const OTHER_SERVER = `${TENANT}/servers/other`;

/** Buttons that change nothing. */
const HARMLESS = ["Copy", "Previous", "Next", "Download CSV", "Refresh"];

const bindings = () => [
  ui.provider.binding("admin", "tenant-admin"),
  ui.provider.binding("viewer", "tenant-viewer"),
  ui.provider.binding("deployer", "deployer", { servers: ["tools"] }),
];
const setTenant = (settings) => ui.berth.admin("PUT", TENANT, { roles: bindings(), ...settings });

async function prepare() {
  await ui.berth.deploy("acme", "demo");
  await setTenant();
  await ui.berth.admin("PUT", OTHER_SERVER, {});
  await ui.berth.admin("PUT", `${TENANT}/secrets/token`, { value: "hush" });
  await ui.berth.admin("POST", `${TENANT}/keys`, { name: "first" });
  await ui.berth.call("acme", "countdown", { steps: 100, interval_ms: 60_000 });
  await ui.berth.admin("PUT", "/tenants/acme-labs", { roles: [ui.provider.binding("viewer", "tenant-admin")] });
  await ui.berth.admin("PUT", "/tenants/foreign", {});
}

const linksIn = (name) => ui.page.getByRole("navigation", { name }).getByRole("link").allInnerTexts();
const signedInAs = async () => (await ui.page.getByRole("region", { name: "Signed in as" }).innerText()).split("\n");

async function go(path) {
  await ui.page.goto(`${ui.berth.urls.admin}/#${path}`);
  await ui.heading(path.split("/").at(-1));
}

/** Opens each tab of each path. Returns the labels of the buttons that would change something. */
async function offeredOn(...paths) {
  const labels = new Set();
  for (const path of paths) {
    await go(path);
    for (const name of await linksIn("Sections")) {
      const tab = ui.page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name, exact: true });
      await tab.click();
      await tab.and(ui.page.locator("[aria-current]")).waitFor();
      const buttons = await ui.page.locator("main button:not(.choices button, form .group button)").allTextContents();
      buttons.filter((label) => !HARMLESS.includes(label)).forEach((label) => labels.add(label));
    }
  }
  return [...labels].sort();
}

/** Signs in. Returns a list that collects the requests which berth refuses from then on. */
async function signIn(account) {
  const refused = [];
  ui.page.on("response", (response) => response.status() >= 400 && refused.push(response.url()));
  await ui.signIn(account);
  await ui.heading("Overview");
  return refused;
}

test("a viewer reads everything, and is offered no change", async () => {
  const refused = await signIn("viewer");
  assert.deepEqual(await signedInAs(), ["viewer@example.com", "Viewer of everything"]);
  assert.deepEqual(await linksIn("Main"), ["Overview", "Tenants", "Calls", "Usage", "Default policy", "Changes"]);
  for (const name of ["Tenants", "Default policy", "Changes"]) {
    await ui.follow(name);
    await ui.heading(name);
    assert.equal(await ui.page.getByRole("main").getByRole("button").count(), 0);
  }
  assert.deepEqual(await offeredOn(TENANT, SERVER, PLUGIN), []);
  await ui.follow("Settings");
  assert.equal(await ui.field("Prefix").isEditable(), false);
  assert.equal(await ui.page.locator("main .card button").count(), 0);
  await ui.fits("viewer-settings");
  assert.deepEqual(refused, []);
});

test("a tenant's viewer reads that tenant alone", ONLY_IN_FULL, async () => {
  const refused = await signIn("tenant-viewer");
  assert.deepEqual(await linksIn("Main"), ["Overview", "acme"]);
  assert.deepEqual(await offeredOn(TENANT, SERVER, PLUGIN), []);
  assert.deepEqual(refused, []);
  await ui.page.goto(`${ui.berth.urls.admin}/#/tenants/foreign`);
  assert.match(await ui.alert(), /Not allowed/);
});

test("a tenant's admin manages it, but not its limits, policy or roles, and is named in its changes", async () => {
  const refused = await signIn("tenant-admin");
  assert.deepEqual(await signedInAs(), ["tenant-admin@example.com", "Administrator of acme", "Viewer of acme-labs"]);
  assert.deepEqual(await linksIn("Main"), ["Overview", "acme", "acme-labs"]);
  assert.deepEqual(await offeredOn("/tenants/acme-labs"), []);
  assert.deepEqual(await offeredOn(SERVER), ["Call", "Cancel", "Delete server", "Save", "Upload a plugin"]);
  assert.deepEqual(await offeredOn(PLUGIN), ["Delete plugin", "New user credential", "Save", "Upload a version"]);
  assert.deepEqual(await offeredOn(TENANT), ["Delete", "New key", "New secret", "New server", "Replace", "Revoke"]);

  await ui.follow("Secrets");
  await ui.button("Replace").click();
  await ui.field("Value").fill("quiet");
  await ui.inDialog("Save");
  await ui.sees("Saved token.");
  await ui.follow("Changes");
  await ui.row("tenant-admin@example.com").getByText(ui.provider.idOf("tenant-admin")).waitFor();
  await ui.fits("changes");
  const [{ actor, actor_name: name }] = (await ui.berth.admin("GET", `${TENANT}/audit`)).items;
  assert.deepEqual([actor, name], [ui.provider.idOf("tenant-admin"), "tenant-admin@example.com"]);
  assert.deepEqual(refused, []);
});

test("an operator is offered what a tenant's admin is not", async () => {
  const refused = await signIn("operator");
  assert.deepEqual(await signedInAs(), ["operator@example.com", "Operator"]);
  const offered = await offeredOn(TENANT);
  for (const label of ["Delete tenant", "New binding", "New key", "Save", "Suspend"])
    assert.ok(offered.includes(label), label);
  await ui.navigate("Tenants");
  await ui.button("New tenant").click();
  await ui.field("Name").fill("founded");
  await ui.inDialog("Create");
  await ui.heading("founded");
  await ui.navigate("Changes");
  await ui.row("operator@example.com").filter({ hasText: "founded" }).waitFor();
  assert.deepEqual(refused, []);
});

test("in a suspended tenant an admin is told so, and can only revoke", async (t) => {
  await setTenant({ policy: { suspended: true } });
  t.after(() => setTenant());
  const refused = await signIn("tenant-admin");
  assert.deepEqual(await offeredOn(PLUGIN, SERVER, TENANT), ["Revoke"]);
  await ui.follow("Keys");
  await ui.button("Revoke").waitFor();
  await ui.sees("acme is suspended");
  await ui.sees("You can read, and revoke keys and connections");
  await ui.fits("suspended");
  await ui.button("Revoke").click();
  await ui.inDialog("Revoke");
  await ui.sees("No keys yet.");
  assert.deepEqual(refused, []);
});

test("a deployer releases the plugins of its servers, and nothing else", async () => {
  const refused = await signIn("deployer");
  assert.deepEqual(await signedInAs(), ["deployer@example.com", "Deployer of acme (tools)"]);
  assert.deepEqual(await offeredOn(TENANT), []);
  assert.deepEqual(await linksIn("Sections"), ["Servers", "Limits", "Policy"]);
  await ui.follow("Servers");
  await ui.row("tools").waitFor();
  assert.equal(await ui.row("other").count(), 0);
  assert.deepEqual(await offeredOn(SERVER, PLUGIN), ["Upload a plugin", "Upload a version"]);
  await ui.follow("Versions");
  await ui.button("Upload a version").click();
  await ui.field("Component").setInputFiles(component("demo"));
  await ui.inDialog("Upload");
  await ui.sees("is active.");
  await ui.page.goto(`${ui.berth.urls.admin}/#${TENANT}/keys`);
  assert.match(await ui.alert(), /Your roles do not allow this page/);
  assert.deepEqual(refused, []);
});

test("an open console follows a binding that is changed, and one that is taken away", ONLY_IN_FULL, async (t) => {
  t.after(() => setTenant());
  await signIn("tenant-viewer");
  await go(TENANT);
  await setTenant({ roles: [ui.provider.binding("admin", "tenant-viewer")] });
  await ui.button("New server").waitFor();
  await setTenant({ roles: [] });
  await ui.sees("tenant-viewer@example.com has no role here");
});

test("a key can be given each role on the admin API, and signs in with it", async () => {
  for (const [role, title] of Object.entries({ deployer: "Deployer of acme", viewer: "Viewer of acme" })) {
    await ui.open(`${TENANT}/keys`);
    await ui.button("New key").click();
    await ui.field("Name").fill(`${role}-key`);
    await ui.field("Role").selectOption({ index: ["client", "admin", "deployer", "viewer"].indexOf(role) });
    await ui.inDialog("Create");
    const key = await ui.page.getByRole("dialog").locator("code").innerText();
    await ui.inDialog("Done");
    await ui.button("Sign out").click();
    await ui.open("/", key);
    assert.deepEqual(await signedInAs(), [`${role}-key`, title]);
    await ui.button("Sign out").click();
  }
});
