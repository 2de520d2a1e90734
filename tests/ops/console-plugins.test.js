// The embedded console in Chromium: uploading plugins, and releasing their versions.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { component } from "./support/berth.js";
import { useConsole } from "./support/browser.js";

const ui = useConsole();
const serverOf = (tenant) => `/tenants/${tenant}/servers/tools`;
const result = () => ui.page.getByRole("region", { name: "Result" }).locator("pre").first().innerText();

async function upload(label, file, stage) {
  await ui.button(label).click();
  await ui.field("Component").setInputFiles(file);
  if (stage) await ui.field("Stage for a percentage of callers").fill(stage);
  await ui.inDialog("Upload");
}

test("an operator creates a server, uploads, calls and rolls back", async () => {
  await ui.open("/tenants");
  for (const [kind, name] of Object.entries({ tenant: "acme", server: "tools" })) {
    await ui.button(`New ${kind}`).click();
    await ui.field("Name").fill(name);
    await ui.page.keyboard.press("Enter");
    await ui.heading(name);
  }
  await ui.sees(`${ui.berth.urls.mcp}/mcp/acme/tools`);

  await upload("Upload a plugin", component("demo"));
  await ui.sees("v1 active");
  await upload("Upload a version", component("hostile"));
  await ui.sees("v2 active");
  await ui.sees("chatter");
  await ui.row("v1").getByRole("button", { name: "Roll back" }).click();
  await ui.inDialog("Roll back");
  await ui.sees("v1 active");
  assert.equal((await ui.berth.admin("GET", `${serverOf("acme")}/plugins/demo`)).version, 1);

  await ui.follow("tools");
  await ui.follow("Try a tool");
  await ui.button("count_primes").click();
  await ui.field("below").fill("100");
  await ui.button("Call").click();
  assert.match(await result(), /\b25\b/);
  await ui.screenshot("tool");
  await ui.field("below").fill("-1");
  await ui.button("Call").click();
  await ui.sees("Tool error");
  assert.match(await result(), /below/);
});

test("a staged version is widened, withdrawn and promoted", async () => {
  await ui.berth.deploy("staging", "demo");
  const path = `${serverOf("staging")}/plugins/demo`;
  const act = (label) =>
    ui
      .button(label)
      .click()
      .then(() => ui.inDialog(label));
  await ui.open(path);
  await upload("Upload a version", component("hostile"), "10");
  await ui.sees("v2 staged for 10%");
  await ui.button("Change share").click();
  await ui.field("Percent").fill("50");
  await ui.inDialog("Change share");
  await ui.sees("v2 staged for 50%");
  await ui.fits("versions");
  await act("Withdraw");
  await ui.button("Activate").waitFor();
  assert.equal((await ui.berth.admin("GET", path)).staged, null);

  await upload("Upload a version", component("hostile"), "5");
  await act("Promote");
  await ui.button("Roll back").first().waitFor();
  const { offers, staged } = await ui.berth.admin("GET", path);
  assert.ok(staged === null && offers.tools.includes("spin"));
});

test("a refused upload shows berth's reason", async () => {
  await ui.berth.deploy("refused", "demo");
  await ui.open(serverOf("refused"));
  await upload("Upload a plugin", { name: "notes.wasm", mimeType: "application/wasm", buffer: Buffer.from("notes") });
  assert.match(await ui.alert(), /Not accepted[^]+WebAssembly/);
  await ui.screenshot("refused");
});

const bytesOf = (name) => readFileSync(component(name));
const fileOf = (name, plugin) => ({ name, mimeType: "application/wasm", buffer: bytesOf(plugin) });

test("withdrawing, promoting, staging and rolling back act only on the versions that they name", async () => {
  await ui.berth.deploy("raced", "demo");
  const path = `${serverOf("raced")}/plugins/demo`;
  const stage = () => ui.berth.admin("PUT", `${path}?stage=10`, bytesOf("demo"));
  await ui.berth.admin("PUT", path, bytesOf("redact"));
  await stage();
  await ui.open(path);
  const meanwhile = {
    Withdraw: () => ui.berth.admin("POST", `${path}/rollback`, {}),
    Promote: stage,
    "Change share": stage,
    "Roll back": () => ui.berth.admin("POST", `${path}/promote`),
  };
  await ui.sees("staged for 10%");
  for (const [label, change] of Object.entries(meanwhile)) {
    await ui.button(label).click();
    const before = await change();
    const sent = ui.page.waitForRequest(/\/(rollback|promote|stage)$/);
    await ui.inDialog(label);
    assert.match(await ui.alert(), /Somebody else changed this/, label);
    assert.deepEqual(await ui.berth.admin("GET", path), before, label);
    assert.match((await sent).postData(), /"(withdraw|version)":\d/, label);
    const { staged } = await stage();
    await ui.inDialog("Load the current values");
    await ui.sees(`v${staged.version} staged`);
  }
});

test("a new plugin's name follows the file, and never replaces a live plugin", async () => {
  await ui.berth.deploy("named", "demo");
  await ui.open(serverOf("named"));
  await ui.button("Upload a plugin").click();
  for (const name of ["demo", "redact"]) {
    await ui.field("Component").setInputFiles(component(name));
    assert.equal(await ui.field("Name").inputValue(), name);
  }
  await ui.field("Name").fill("demo");
  await ui.field("Component").setInputFiles(fileOf("other.wasm", "redact"));
  await ui.inDialog("Upload");
  assert.match(await ui.alert(), /demo already exists/);
  await ui.fits("upload-taken");
  await ui.follow("open demo");
  await ui.noDialog();
  await ui.sees("v1 active");
});

test("a clash of tools' names is resolved with a prefix, and a failed upload leaves none", async () => {
  await ui.berth.deploy("clashing", "hostile");
  const server = serverOf("clashing");
  await ui.berth.admin("PUT", `${server}/plugins/demo`, bytesOf("demo"));
  await ui.open(server);
  await upload("Upload a plugin", fileOf("copy.wasm", "demo"));
  assert.match(await ui.alert(), /name clash[^]+Type a prefix/);
  await ui.fits("upload-clash");
  await ui.page.keyboard.type("copy_");
  await ui.inDialog("Upload");
  await ui.sees("A prefix does not rename resources");
  assert.deepEqual((await ui.berth.admin("GET", server)).plugins, ["demo", "hostile"]);
  await ui.field("Component").setInputFiles(fileOf("copy.wasm", "hostile"));
  await ui.inDialog("Upload");
  await ui.sees("copy_counter");

  await ui.go(`${server}/plugins/demo`);
  await ui.heading("demo");
  await upload("Upload a version", component("hostile"));
  await ui.field("Prefix").fill("copy_");
  await ui.inDialog("Upload");
  await ui.sees("name clash: copy_");
  assert.equal((await ui.berth.admin("GET", `${server}/plugins/demo/settings`)).prefix, "");
  await ui.field("Prefix").fill("third_");
  await ui.inDialog("Upload");
  await ui.sees("third_counter");
});

/** Holds uploads back in the browser until the function that this returns is called. */
async function holdUploads() {
  const { promise, resolve } = Promise.withResolvers();
  await ui.page.route(/\/plugins\/\w+$/, async (route) => {
    if (route.request().method() === "PUT") await promise;
    await route.continue();
  });
  return resolve;
}

test("an upload whose dialog is closed says how it ended", async () => {
  await ui.berth.deploy("closed", "demo");
  await ui.open(serverOf("closed"));
  const broken = { name: "notes.wasm", mimeType: "application/wasm", buffer: Buffer.from("notes") };
  const outcomes = [
    [broken, "Failed: Upload a plugin"],
    [component("redact"), "Version 1 of redact is active."],
  ];
  for (const [file, outcome] of outcomes) {
    const release = await holdUploads();
    await upload("Upload a plugin", file);
    await ui.inDialog("Close");
    await ui.sees("The upload goes on.");
    release();
    await ui.sees(outcome);
  }
  await ui.row("redact").waitFor();
  assert.match(await ui.alert(), /WebAssembly/);
  await ui.fits("upload-outcomes");
  await ui.button("Dismiss").click();
  assert.equal(await ui.page.getByRole("alert").count(), 0);
});

test("plugins are searched", async () => {
  await ui.berth.deploy("searched", "demo");
  await ui.berth.admin("PUT", `${serverOf("searched")}/plugins/planned/settings`, {});
  await ui.open(serverOf("searched"));
  await ui.field("Search").fill("PLAN");
  await ui.row("demo").waitFor({ state: "detached" });
  await ui.row("planned").waitFor();
});
