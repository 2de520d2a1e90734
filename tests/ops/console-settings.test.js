// The embedded console in Chromium: the forms for limits, rules, filters and grants.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { component } from "./support/berth.js";
import { useConsole } from "./support/browser.js";

const ui = useConsole();
const admin = (...request) => ui.berth.admin(...request);
const inEntry = (entry, name) => ui.entry(entry).getByRole("button", { name }).click();

async function makeServer(tenant, settings = {}) {
  const path = `/tenants/${tenant}/servers/tools`;
  await admin("PUT", `/tenants/${tenant}`, {});
  await admin("PUT", path, settings);
  return path;
}

async function refusal() {
  await ui.button("Save").click();
  return ui.alert();
}

function keyPair() {
  return generateKeyPairSync("ec", {
    namedCurve: "P-256",
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
}

test("sizes and times take units, and a number that could be misread is refused", async () => {
  await admin("PUT", "/tenants/sized", { limits: { catalog_bytes: 1_234_567 } });
  await ui.open("/tenants/sized/limits");
  const mistakes = [
    ["kv_bytes", "512", /kv_bytes: "512" is not a size with its unit/],
    ["kv_bytes", "512 MiBs", /is not a size/],
    ["call_timeout_ms", "30", /is not a time with its unit/],
    ["tasks", "10k", /tasks: "10k" is not a whole number/],
    ["tasks", "1,5", /is not a whole number/],
  ];
  for (const [name, text, reason] of mistakes) {
    await ui.field(name).fill(text);
    assert.match(await refusal(), reason);
    assert.equal(await ui.page.locator(":focus").inputValue(), text);
    await ui.field(name).clear();
  }
  const typed = {
    kv_bytes: "512 MiB",
    memory_bytes: "1.5gib",
    stored_bytes: "2 GB",
    call_timeout_ms: "2 min",
    tasks: "20,000",
  };
  for (const [name, text] of Object.entries(typed)) await ui.field(name).fill(text);
  await ui.save("Saved the limits.");
  assert.deepEqual((await admin("GET", "/tenants/sized")).limits, {
    kv_bytes: 512 * 2 ** 20,
    memory_bytes: 1.5 * 2 ** 30,
    stored_bytes: 2e9,
    catalog_bytes: 1_234_567,
    call_timeout_ms: 120_000,
    tasks: 20_000,
  });
  assert.equal(await ui.field("kv_bytes").inputValue(), "512 MiB");
  await ui.fits("limits");
});

test("every limit is in a group and can be found, and those that are hidden keep their values", async () => {
  const { effective_limits: all } = await admin("PUT", "/tenants/found", { limits: { weight: 3 } });
  await ui.open("/tenants/found/limits");
  await ui.heading("Limits");
  const shown = () => ui.page.locator("form label:visible").allInnerTexts();
  assert.deepEqual((await shown()).sort(), Object.keys(all).sort());
  assert.equal(await ui.page.getByRole("group", { name: "Other" }).count(), 0);
  await ui.field("Find a limit").fill("nothing like it");
  await ui.sees("No limit matches.");
  await ui.field("Find a limit").fill("calls per month");
  assert.deepEqual(await shown(), ["calls_per_month"]);
  await ui.field("calls_per_month").fill("1000");
  await ui.fits("limits-found");
  await ui.save("Saved the limits.");
  assert.deepEqual((await admin("GET", "/tenants/found")).limits, { weight: 3, calls_per_month: 1000 });
});

test("signing keys are pasted as PEM", async () => {
  const [stored, first, second] = [keyPair(), keyPair(), keyPair()];
  const commented = `The release key\n${stored.publicKey}`;
  await admin("PUT", "/tenants/signed", { signing_keys: [commented] });
  await ui.open("/tenants/signed/limits");
  await ui.add("signing key", {});
  const mistakes = [
    [first.privateKey, /That is a private key/],
    ["cosign.pub", /Paste the whole public key/],
    ["-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----", /is an ECDSA P-256 public key in PEM$/],
  ];
  const box = ui.entry("signing key 2").getByLabel("Public key");
  for (const [text, reason] of mistakes) {
    await box.fill(text);
    assert.match(await refusal(), reason);
  }
  await box.fill(`\ufeff${first.publicKey}${second.publicKey}`.replaceAll("\n", "\r\n"));
  await ui.save("Saved the limits.");
  assert.deepEqual((await admin("GET", "/tenants/signed")).signing_keys, [
    commented,
    first.publicKey,
    second.publicKey,
  ]);
  await ui.field("Find a limit").fill("signing");
  await ui.fits("signing-keys");
});

test("rules are added, edited and removed", async () => {
  const path = await makeServer("ruled", { rules: [{ tools: ["old"] }, { keys: ["ci"], prompts: ["*"] }] });
  await ui.open(`${path}/settings`);
  await ui.entry("rule 1").getByText("For every caller").waitFor();
  await inEntry("rule 1", "Remove");
  await ui.entry("rule 1").getByLabel("Scopes").fill("read");
  await ui.add("rule", {
    Groups: "ops\n writers \n",
    Users: "lead@example.com",
    Tools: "note_*",
    Resources: "note://*",
  });
  await ui.sees("For 2 groups or 1 user");
  await ui.field("2026-07-28").check();
  await ui.save("Saved the settings.");
  await ui.fits("rules");
  const { rules, protocol_versions: versions } = await admin("GET", path);
  assert.deepEqual(versions, ["2026-07-28"]);
  assert.deepEqual(rules, [
    { keys: ["ci"], scopes: ["read"], prompts: ["*"] },
    { groups: ["ops", "writers"], subjects: ["lead@example.com"], tools: ["note_*"], resources: ["note://*"] },
  ]);
});

test("only a plugin that is a filter can be made one, and filters are put in order", async () => {
  const path = await makeServer("filtered");
  for (const name of ["first", "second", "third"]) {
    await admin("PUT", `${path}/plugins/${name}`, readFileSync(component("redact")));
  }
  await admin("PUT", `${path}/plugins/plain/settings`, {});
  await ui.open(`${path}/settings`);
  for (const name of ["first", "second", "third"]) {
    await ui.add("filter", {});
    await ui.field("Plugin").last().selectOption(name);
  }
  const offered = await ui.entry("filter 1").getByRole("option").allInnerTexts();
  assert.deepEqual(offered, ["Choose one", "first", "second", "third"]);
  await admin("DELETE", `${path}/plugins/third`);
  assert.match(await refusal(), /no longer has a filter named third/);
  assert.deepEqual((await admin("GET", path)).filters, []);

  await inEntry("filter 3", "Remove");
  await inEntry("filter 2", "Move up");
  await ui.save("Saved the settings.");
  await ui.fits("filters");
  assert.deepEqual((await admin("GET", path)).filters, ["second", "first"]);
});

test("a mistyped filter in a policy is refused", async () => {
  await admin("PUT", "/tenants/governed", {});
  await ui.open("/tenants/governed/policy");
  await ui.field("Set Filters").check();
  await ui.field("Filters").fill("platform/filters/redcat");
  assert.match(await refusal(), /redcat/);
  assert.equal((await admin("GET", "/tenants/governed")).policy, undefined);
});

test("a plugin's grants and limits are filled in", async () => {
  const path = `${await makeServer("granted")}/plugins/issues/settings`;
  await admin("PUT", "/tenants/granted/secrets/API_TOKEN", { value: "hush" });
  await admin("PUT", path, { config: { colour: "blue" } });
  const origin = "https://api.example.com";
  await ui.open(path);
  await ui.field("Allowed hosts").fill(origin);
  await ui.add("config value", { Name: "colour", Value: " two\nlines " });
  assert.match(await refusal(), /Config: colour is there twice/);
  await ui.page.keyboard.type("_note");
  await ui.add("secret", { Secret: "API_TOKEN" });
  assert.equal(await ui.field("Secret").evaluate((input) => input.list.options[0].value), "API_TOKEN");
  await ui.add("secret header", { Secret: "API_TOKEN", Origin: origin });
  await ui.add("rate", { Tool: "*", "Calls a second": "5" });
  await ui.field("Time of a call").fill("1.5 s");
  await ui.field("Memory of an instance").fill("64 MiB");
  await ui.save("Saved the settings.");
  await ui.fits("grants");
  assert.deepEqual(await admin("GET", path), {
    allowed_hosts: [origin],
    config: { colour: "blue", colour_note: " two\nlines " },
    secrets: ["API_TOKEN"],
    secret_headers: [{ secret: "API_TOKEN", origin, header: "Authorization", prefix: "Bearer " }],
    limits: { timeout_ms: 1500, memory_bytes: 64 * 2 ** 20, tool_calls_per_second: { "*": 5 } },
    isolation: "plugin",
    prefix: "",
  });
});

test("opening and saving loses nothing, even what a control cannot hold", async () => {
  const odd = ["", " padded ", "two\r\nlines"];
  const server = await makeServer("odd", {
    instructions: "\nOne.\r\nTwo. ",
    protocol_versions: ["2026-07-28", "2025-06-18"],
    rules: [{}, { groups: [""], tools: ["*"] }, { keys: odd, subjects: odd, prompts: odd, resources: odd }],
    filters: ["not-yet-uploaded"],
    oauth: { audiences: [" padded "], claims: { groups: " padded " } },
  });
  const plugin = `${server}/plugins/odd/settings`;
  const origin = "https://api.example.com";
  await admin("PUT", plugin, {
    config: Object.fromEntries([...odd, "__proto__"].map((text) => [text, text])),
    secrets: ["UNSET", "UNSET"],
    allowed_hosts: [origin],
    secret_headers: [{ secret: "UNSET", origin, header: "x-token", prefix: "" }],
    limits: { timeout_ms: 1001, memory_bytes: 12_345_678, tool_calls_per_second: { " padded ": 0 } },
    isolation: "call",
    loose_arguments: true,
  });
  await ui.open();
  await ui.heading("Overview");
  for (const [path, page, card] of [
    [server, `${server}/settings`, "Server settings"],
    [plugin, plugin, "Plugin settings"],
  ]) {
    const before = await admin("GET", path);
    await ui.go(page);
    await ui.heading(card);
    const saving = ui.page.waitForResponse((response) => response.request().method() === "PUT");
    await ui.button("Save").click();
    assert.equal((await saving).status(), 200);
    assert.deepEqual(await admin("GET", path), before);
  }
});
