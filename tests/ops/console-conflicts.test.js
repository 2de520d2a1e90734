// The embedded console in Chromium: a page that is out of date changes nothing, and a dialog ends with its page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { component } from "./support/berth.js";
import { useConsole } from "./support/browser.js";

const ui = useConsole();
const admin = (...request) => ui.berth.admin(...request);

async function assertConflict(reason = /has changed/) {
  const text = await ui.alert();
  assert.match(text, /Somebody else changed this after you opened it/);
  assert.match(text, reason);
}

/** Makes a tenant with an open server, and a plugin that has only settings. Returns their paths. */
async function prepare(name) {
  const tenant = `/tenants/${name}`;
  const server = `${tenant}/servers/tools`;
  const plugin = `${server}/plugins/planned`;
  await admin("PUT", tenant, {});
  await admin("PUT", server, { auth: "none" });
  await admin("PUT", `${plugin}/settings`, {});
  return { tenant, server, plugin };
}

test("a stale save does not undo a lock-down, keeps the typing, and offers the current values", async () => {
  const { server } = await prepare("locked");
  await ui.open(`${server}/settings`);
  await ui.field("Instructions").fill("Be brief.");
  const locked = await admin("PUT", server, { auth: "key", rules: [{ groups: ["ops"], tools: ["*"] }] });
  await ui.button("Save").click();
  await assertConflict();
  await ui.fits("conflict");
  assert.equal(await ui.field("Instructions").inputValue(), "Be brief.");
  assert.deepEqual(await admin("GET", server), locked);

  await ui.button("Load the current values").click();
  assert.equal(await ui.entry("rule 1").getByLabel("Groups").inputValue(), "ops");
  await ui.field("Instructions").fill("Be brief.");
  await ui.save("Saved the settings.");
  const { auth, rules, instructions } = await admin("GET", server);
  assert.deepEqual([auth, rules, instructions], ["key", locked.rules, "Be brief."]);
});

test("limits, policies and a plugin's settings are not saved over somebody else's", async (t) => {
  const { tenant, plugin } = await prepare("shared");
  t.after(() => admin("PUT", "/policy", {}));
  const cases = [
    { page: `${tenant}/limits`, card: "Limits", path: tenant, change: { limits: { weight: 9 } } },
    { page: `${tenant}/policy`, card: "Its own policy", path: tenant, change: { policy: { suspended: true } } },
    { page: `${plugin}/settings`, card: "Plugin settings", path: `${plugin}/settings`, change: { prefix: "p_" } },
    { page: "/policy", card: "For all tenants", path: "/policy", change: { auth: ["key"] } },
  ];
  await ui.open();
  await ui.heading("Overview");
  for (const { page, card, path, change } of cases) {
    await ui.go(page);
    await ui.heading(card);
    await admin("PUT", path, change);
    const before = await admin("GET", path);
    await ui.button("Save").click();
    await assertConflict();
    assert.deepEqual(await admin("GET", path), before, page);
  }
});

test("a save does not make again what was deleted", async () => {
  const { tenant, server, plugin } = await prepare("gone");
  await ui.open();
  await ui.heading("Overview");
  const cases = [
    [plugin, "settings", "Plugin settings"],
    [server, "settings", "Server settings"],
    [tenant, "limits", "Limits"],
  ];
  for (const [path, tab, card] of cases) {
    await ui.go(`${path}/${tab}`);
    await ui.heading(card);
    await admin("DELETE", path);
    await ui.button("Save").click();
    await assertConflict(/no longer exists/);
    await assert.rejects(admin("GET", path), /404/);
  }
});

test("what has changed since the page showed it is neither deleted nor given a version", async () => {
  const { tenant, server, plugin } = await prepare("kept");
  await ui.open(plugin);
  await ui.button("Upload a version").click();
  await ui.field("Component").setInputFiles(component("redact"));
  await admin("PUT", `${plugin}/settings`, { prefix: "p_" });
  await ui.inDialog("Upload");
  await assertConflict();
  await ui.inDialog("Close");

  const cases = [
    ["plugin", plugin, () => admin("PUT", `${plugin}/settings`, { prefix: "q_" })],
    ["server", server, () => admin("PUT", server, { auth: "key" })],
    ["tenant", tenant, () => admin("PUT", tenant, { limits: { weight: 2 } })],
  ];
  for (const [kind, path, change] of cases) {
    const name = path.split("/").at(-1);
    await ui.go(path);
    await ui.button(`Delete ${kind}`).click();
    await ui.field(`Type ${name} to confirm`).fill(name);
    await change();
    await ui.inDialog("Delete");
    await assertConflict();
    await ui.fits("delete-conflict");
  }
  assert.equal((await admin("GET", plugin)).version, null);
});

test("a secret is replaced or deleted only as it was shown, and a new one replaces none", async () => {
  const { tenant } = await prepare("sealed");
  const path = `${tenant}/secrets/token`;
  await admin("PUT", path, { value: "first" });
  await ui.open(`${tenant}/secrets`);
  await ui.row("token").waitFor();
  await admin("PUT", path, { value: "second" });
  const before = await admin("GET", path);

  await ui.button("New secret").click();
  await ui.field("Name").fill("token");
  await ui.field("Value").fill("third");
  await ui.inDialog("Save");
  assert.match(await ui.alert(), /token already exists/);
  await ui.inDialog("Close");
  await ui.button("Replace").click();
  await ui.field("Value").fill("third");
  await ui.inDialog("Save");
  await assertConflict();
  await ui.inDialog("Close");
  await ui.button("Delete").click();
  await ui.inDialog("Delete");
  await assertConflict();
  assert.deepEqual(await admin("GET", path), before);
});

test("Back closes a dialog, and Replace starts in Value", async () => {
  const { tenant } = await prepare("dialogs");
  for (const name of ["token", "other"]) await admin("PUT", `${tenant}/secrets/${name}`, { value: "first" });
  await ui.open(tenant);
  await ui.follow("Secrets");
  await ui.button("New secret").click();
  await ui.fits("new-secret");
  await ui.page.goBack();
  await ui.noDialog();

  await ui.heading("Servers");
  await ui.follow("Secrets");
  await ui.row("other").waitFor();
  await ui.field("Search").fill("tok");
  await ui.row("other").waitFor({ state: "detached" });
  await ui.button("Replace").click();
  await ui.page.keyboard.insertText("pasted");
  assert.equal(await ui.field("Value").inputValue(), "pasted");
  await ui.fits("replace-secret");
  await ui.inDialog("Save");
  await ui.sees("Saved token.");
});
