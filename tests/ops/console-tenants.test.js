// The embedded console in Chromium: signing in, tenants, keys, secrets and settings.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useConsole } from "./support/browser.js";

const ui = useConsole();

test("a wrong token is refused, and a sign-in lasts until signing out", async () => {
  await ui.open("/", "not-the-token");
  assert.match(await ui.alert(), /does not accept this token or key/);
  await ui.screenshot("login");
  await ui.open();
  await ui.heading("Overview");
  await ui.page.reload();
  await ui.button("Sign out").click();
  await ui.heading("Sign in");
  assert.equal(await ui.page.evaluate("sessionStorage.length + localStorage.length"), 0);
});

test("by keyboard alone, a bad or taken name is refused and replaces nothing", async () => {
  await ui.berth.admin("PUT", "/tenants/taken", { limits: { weight: 7 } });
  await ui.open("/tenants");
  await ui.heading("Tenants");
  const { keyboard } = ui.page;
  await keyboard.press("Tab");
  for (const [name, reason] of Object.entries({ "no spaces": /is not a name/, taken: /already exists/ })) {
    await keyboard.press("Enter");
    await keyboard.type(`${name}\n`);
    assert.match(await ui.alert(), reason);
    await keyboard.press("Escape");
    await ui.noDialog();
  }
  assert.deepEqual((await ui.berth.admin("GET", "/tenants/taken")).limits, { weight: 7 });
});

test("a tenant-admin key manages only its tenant, until it is revoked", async () => {
  for (const name of ["mine", "theirs"]) await ui.berth.admin("PUT", `/tenants/${name}`, {});
  await ui.open("/tenants/mine/keys");
  await ui.button("New key").click();
  await ui.field("Name").fill("console");
  await ui.field("Role").selectOption({ index: 1 });
  await ui.inDialog("Create");
  const key = await ui.page.getByRole("dialog").locator("code").innerText();
  await ui.inDialog("Done");
  await ui.button("Sign out").click();

  await ui.open("/tenants/theirs", key);
  assert.match(await ui.alert(), /only in its own tenant/);
  await ui.follow("mine");
  await ui.follow("Limits");
  await ui.sees("calls_in_flight: 128");
  await ui.fits("limits-read-only");
  assert.equal(await ui.button("Save").or(ui.button("Delete tenant")).count(), 0);
  await ui.follow("Keys");
  await ui.button("Revoke").click();
  await ui.inDialog("Revoke");
  await ui.heading("Sign in");
});

test("limits, secrets and server settings are saved, and recorded as changes", async () => {
  const [tenant, server] = ["/tenants/tuned", "/tenants/tuned/servers/tools"];
  await ui.berth.admin("PUT", tenant, { limits: { weight: 3, tasks: 5 } });
  const before = await ui.berth.admin("PUT", server, { rules: [{ tools: ["echo"] }], subscriptions: false });
  await ui.open(`${tenant}/limits`);
  await ui.field("tasks").clear();
  await ui.field("queued_calls").fill("0");
  await ui.screenshot("limits");
  await ui.button("Save").click();
  await ui.sees("Saved the limits.");
  assert.deepEqual((await ui.berth.admin("GET", tenant)).limits, { weight: 3, queued_calls: 0 });

  await ui.follow("Secrets");
  await ui.button("New secret").click();
  await ui.field("Name").fill("token");
  await ui.field("Value").fill("hush");
  await ui.inDialog("Save");
  await ui.row("token").waitFor();
  await ui.page.getByRole("main").getByRole("link", { name: "Usage" }).click();
  await ui.sees("0 B of 1 GiB");
  await ui.page.getByRole("main").getByRole("link", { name: "Changes" }).click();
  await ui.row(/secret.*token/).waitFor();

  await ui.follow("Servers");
  await ui.follow("tools");
  await ui.follow("Settings");
  await ui.field("Instructions").fill("Be brief.");
  await ui.button("Save").click();
  await ui.sees("Saved the settings.");
  const after = await ui.berth.admin("GET", server);
  assert.deepEqual(after, { ...before, instructions: "Be brief.", etag: after.etag });
});

test("deleting a tenant takes its name", async () => {
  await ui.berth.admin("PUT", "/tenants/doomed", {});
  await ui.open("/tenants/doomed");
  await ui.button("Delete tenant").click();
  await ui.field("Type doomed to confirm").fill("other");
  await ui.inDialog("Delete");
  assert.match(await ui.alert(), /not the tenant's name/);
  await ui.field("Type doomed to confirm").fill("doomed");
  await ui.inDialog("Delete");
  await ui.heading("Tenants");
  await assert.rejects(ui.berth.admin("GET", "/tenants/doomed"), /404/);
});

test("the colours follow the system's", async () => {
  await ui.open();
  await ui.heading("Overview");
  const red = async () =>
    Number((await ui.page.evaluate("getComputedStyle(document.body).backgroundColor")).match(/\d+/));
  assert.ok((await red()) > 200);
  await ui.page.emulateMedia({ colorScheme: "dark" });
  assert.ok((await red()) < 50);
  await ui.screenshot("dark");
});
