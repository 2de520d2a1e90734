// The embedded console in Chromium: trying a tool.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { component } from "./support/berth.js";
import { useConsole } from "./support/browser.js";
import { until } from "./support/system.js";

const ui = useConsole({ prepare });
const serverOf = (tenant) => `/tenants/${tenant}/servers/tools`;
const resultCard = () => ui.page.getByRole("region", { name: "Result" });
const result = () => resultCard().locator("pre").first().innerText();

async function prepare() {
  for (const plugin of ["hostile", "conformance"]) await ui.berth.deploy(plugin, plugin);
}

/** berth writes a record about a second after its call. */
function recordOf(tenant, id) {
  return until(`the record ${id}`, () => ui.berth.admin("GET", `/tenants/${tenant}/calls/${id}`).catch(() => null));
}

async function choose(tool) {
  await ui.button(tool).click();
  await ui.heading(tool);
}

async function call() {
  await ui.button("Call").click();
  return result();
}

/** Opens a tool that has `inputSchema`, and answers with its arguments or else with the JSON text `answer`. */
async function openMirror(tenant, inputSchema, { description, answer } = {}) {
  const tools = [{ name: "mirror", description, inputSchema: { type: "object", ...inputSchema } }];
  await ui.berth.deploy(tenant, "hostile");
  const config = { manifest: JSON.stringify({ tools }), result: answer };
  await ui.berth.admin("PUT", `${serverOf(tenant)}/plugins/hostile/settings`, { config });
  await ui.open(`${serverOf(tenant)}/tools`);
}

test("markup from a plugin shows as text, and the form sends what its schema asks for", async () => {
  const markup = '<img src="x" onerror="document.title = 1"><b>bold</b>';
  const properties = {
    text: { type: "string", description: markup },
    big: { type: "integer" },
    flag: { type: "boolean" },
    size: { enum: ["small", 2] },
    tags: { type: "array" },
    unused: { type: "string" },
  };
  await openMirror("markup", { properties }, { description: markup });
  await ui.page.getByText(markup, { exact: true }).waitFor();
  await ui.field("text").fill(markup);
  await ui.field("big").fill("many");
  await ui.button("Call").click();
  assert.match(await ui.alert(), /big: "many" is not a number/);
  await ui.field("big").fill("1234567890123456789");
  await ui.field("flag").selectOption("false");
  await ui.field("size").selectOption("2");
  await ui.field("tags").fill('["a"]');
  const { big, ...rest } = JSON.parse(await call(), (key, value, { source }) => (key === "big" ? source : value));
  assert.deepEqual([big, rest], ["1234567890123456789", { text: markup, flag: false, size: 2, tags: ["a"] }]);
  assert.equal(await ui.page.locator("main img, main b").count(), 0);

  await ui.field("Write the arguments as JSON").check();
  assert.match(await ui.field("Arguments").inputValue(), /"big": 1234567890123456789,\s+"flag": false/);
  await ui.field("Arguments").fill("{");
  await ui.button("Call").click();
  assert.match(await ui.alert(), /is not JSON/);
  await ui.field("Arguments").fill('{"extra": [1]}');
  assert.deepEqual(JSON.parse(await call()), { extra: [1] });
});

test("a result's numbers keep their digits", async () => {
  const answer = '{"content": [], "structuredContent": {"id": 1234567890123456789, "price": 1.10}}';
  await openMirror("digits", {}, { answer });
  assert.match(await call(), /"id": 1234567890123456789,\s+"price": 1\.10\s/);
});

test("required arguments start at their defaults, and a string or null is typed as text", async () => {
  const stringOrNull = { anyOf: [{ type: "string" }, { type: "null" }] };
  const properties = {
    force: { type: "boolean", default: false },
    mode: { type: "string", enum: ["delete", "keep"], default: "keep" },
    colour: { $ref: "#/$defs/Colour", default: "green" },
    count: { type: "integer", default: 3 },
    confirm: { type: "boolean" },
    parent: stringOrNull,
    note: { ...stringOrNull, default: null },
    code: { type: ["string", "null"] },
    either: { anyOf: [{ type: "integer" }, { type: "string" }] },
    verbose: { type: "boolean", default: true },
    looped: { $ref: "#/$defs/Tree" },
  };
  const $defs = { Colour: { enum: ["red", "green"] }, Tree: { type: "array", items: { $ref: "#/$defs/Tree" } } };
  await openMirror("defaults", {
    properties,
    $defs,
    required: ["force", "mode", "colour", "count", "confirm", "parent"],
  });
  assert.ok(await ui.field("confirm").evaluate((select) => select.validity.valueMissing));
  await ui.field("confirm").selectOption("false");
  await ui.field("note").fill("plain words");
  await ui.field("code").fill("007");
  await ui.field("either").fill("latest");
  assert.deepEqual(JSON.parse(await call()), {
    force: false,
    mode: "keep",
    colour: "green",
    count: 3,
    confirm: false,
    parent: null,
    note: "plain words",
    code: "007",
    either: "latest",
  });
  await ui.fits("tool-defaults");
});

test("a tool's questions are answered or declined", async () => {
  await ui.open(`${serverOf("conformance")}/tools`);
  await choose("test_elicitation_sep1330_enums");
  await ui.button("Call").click();
  await ui.field("titledSingle").selectOption("Value 2");
  await ui.page.getByRole("group", { name: "titledMulti" }).getByLabel("Value 3").check();
  await ui.fits("tool-question");
  await ui.button("Send the answer").click();
  const content = JSON.parse((await result()).split("content=")[1]);
  assert.deepEqual(content, { titledSingle: "value2", titledMulti: ["value3"] });

  await choose("test_input_required_result_request_state");
  await ui.button("Call").click();
  await ui.page.getByRole("region", { name: "The tool asks" }).getByRole("combobox").first().selectOption("true");
  await ui.button("Send the answer").click();
  await ui.sees("Succeeded");

  await choose("test_elicitation");
  await ui.button("Call").click();
  await ui.field("Your answer").selectOption("Decline");
  await ui.button("Send the answer").click();
  assert.match(await result(), /action=decline/);
});

test("a tool's request to visit an address shows it whole, and links only to the web", async () => {
  const visit = (url) => ({ method: "elicitation/create", params: { mode: "url", message: "Sign in.", url } });
  const requests = { web: visit("https://example.com/connect"), other: visit("mailto:lead@example.com") };
  await ui.open(`${serverOf("hostile")}/tools`);
  await choose("ask");
  await ui.field("requests").fill(JSON.stringify(requests));
  await ui.button("Call").click();
  const question = ui.page.getByRole("region", { name: "The tool asks" });
  await question.getByText("mailto:lead@example.com").waitFor();
  assert.deepEqual(await question.getByRole("link").allInnerTexts(), ["https://example.com/connect"]);
  await ui.fits("tool-visit");
  await ui.button("Send the answer").click();
  assert.deepEqual(JSON.parse(await result()), { web: { action: "accept" }, other: { action: "accept" } });
});

test("a task is followed through its questions to its end, or cancelled", async () => {
  await ui.open(`${serverOf("conformance")}/tools`);
  await choose("test_tool_with_task");
  await ui.button("Call").click();
  await ui.field("name").fill("operator");
  await ui.button("Send the answer").click();
  assert.equal(await result(), "Hello, operator!");

  await choose("confirm_delete");
  await ui.field("filename").fill("notes.txt");
  await ui.button("Call").click();
  await ui.field("confirm").selectOption("true");
  await ui.page.waitForResponse(/\/try\/\w/);
  await ui.fits("tool-task");
  await ui.button("Send the answer").click();
  assert.equal(await result(), "Deleted notes.txt.");

  await choose("slow_compute");
  await ui.field("seconds").fill("600");
  await ui.button("Call").click();
  await ui.button("Cancel task").click();
  await resultCard().getByText("Cancelled", { exact: true }).waitFor();

  await choose("protocol_error_job");
  await ui.button("Call").click();
  await resultCard().getByText("the job broke").waitFor();
  await ui.fits("tool-task-failed");
  const id = await resultCard().getByRole("link").innerText();
  assert.equal((await recordOf("conformance", id)).task_status, "failed");
});

test("a failed call links to its record", async () => {
  await ui.open(`${serverOf("hostile")}/tools`);
  await choose("fail");
  const record = ui.page.locator("main a[href^='#/tenants/hostile/calls/']");
  await ui.field("code").fill("1.5");
  await ui.button("Call").click();
  await ui.sees("Tool error");
  const first = await record.innerText();

  await ui.field("code").fill("7");
  await ui.button("Call").click();
  assert.match(await ui.alert(), /The call failed\s+failed on purpose/);
  await ui.fits("tool-failed");
  const second = await record.innerText();
  assert.notEqual(second, first);
  for (const id of [first, second]) assert.equal((await recordOf("hostile", id)).tool, "fail");
  await record.click();
  await ui.sees("tool_error");
});

test("tools are searched, and a staged version is tried by name", async () => {
  await ui.berth.deploy("staged", "hostile");
  const plugin = `${serverOf("staged")}/plugins/hostile`;
  await ui.berth.admin("PUT", `${plugin}?stage=0`, readFileSync(component("conformance")));
  await ui.open(`${serverOf("staged")}/tools`);
  await ui.field("Search").fill("COUNTER");
  await ui.button("fail").waitFor({ state: "detached" });
  await choose("counter");
  await call();
  await resultCard().getByText("hostile v1").waitFor();

  await ui.field("Search").fill("simple");
  await ui.sees("Nothing matches.");
  await ui.field("Version of hostile").selectOption("v2, staged");
  await ui.heading("test_simple_text");
  await call();
  await resultCard().getByText("hostile v2").waitFor();
  await ui.fits("tool-staged");
});
