// The embedded console in Chromium: plugins, tools, tasks, logs and charts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { component } from "./support/berth.js";
import { useConsole } from "./support/browser.js";
import { underLoad } from "./support/load.js";
import { until } from "./support/system.js";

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
  await ui.screenshot("versions");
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
  assert.match(await ui.alert(), /Unprocessable[^]+WebAssembly/);
  await ui.screenshot("refused");
});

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
  const tools = [{ name: "mirror", description: markup, inputSchema: { type: "object", properties } }];
  await ui.berth.deploy("markup", "hostile");
  await ui.open(`${serverOf("markup")}/plugins/hostile/settings`);
  await ui.field("Config").fill(JSON.stringify({ manifest: JSON.stringify({ tools }) }));
  await ui.button("Save").click();
  await ui.sees("Saved the settings.");
  await ui.screenshot("settings");
  await ui.follow("tools");
  await ui.follow("Try a tool");
  await ui.page.getByText(markup, { exact: true }).waitFor();

  await ui.field("text").fill(markup);
  await ui.field("big").fill("9007199254740993");
  await ui.field("flag").selectOption("false");
  await ui.field("size").selectOption("2");
  await ui.field("tags").fill('["a"]');
  await ui.button("Call").click();
  const { big, ...rest } = JSON.parse(await result(), (key, value, { source }) => (key === "big" ? source : value));
  assert.deepEqual([big, rest], ["9007199254740993", { text: markup, flag: false, size: 2, tags: ["a"] }]);
  assert.equal(await ui.page.locator("main img, main b").count(), 0);

  await ui.field("Write the arguments as JSON").check();
  assert.match(await ui.field("Arguments").inputValue(), /"flag": false/);
  await ui.field("Arguments").fill("{");
  await ui.button("Call").click();
  assert.match(await ui.alert(), /is not JSON/);
  await ui.field("Arguments").fill('{"extra": [1]}');
  await ui.button("Call").click();
  await ui.sees("Succeeded");
  assert.deepEqual(JSON.parse(await result()), { extra: [1] });
});

test("a new task appears, and can be cancelled", async () => {
  await ui.berth.deploy("busy", "demo");
  await ui.open(`${serverOf("busy")}/tasks`);
  await ui.sees("No tasks.");
  const { taskId } = (await ui.berth.call("busy", "countdown", { steps: 100, interval_ms: 60_000 })).result;
  await ui.row(taskId).getByText("100 to go").waitFor();
  await ui.screenshot("tasks");
  await ui.button("Cancel").click();
  await ui.inDialog("Cancel task");
  await ui.row("cancelled").waitFor();
  assert.equal((await ui.berth.admin("GET", `${serverOf("busy")}/tasks/${taskId}`)).status, "cancelled");
});

test("the log follows a plugin, and shows each line once", async () => {
  await ui.berth.deploy("chatty", "hostile");
  await ui.open(`${serverOf("chatty")}/plugins/hostile/logs`);
  for (const lines of [2, 3]) {
    await ui.berth.call("chatty", "chatter", { lines });
    await ui.sees(`printed ${lines} lines`);
  }
  await ui.sees("line 3");
  assert.equal(await ui.page.getByText("printed 2 lines").count(), 1);
  await ui.screenshot("logs");
});

test("the charts follow traffic and queues", async () => {
  await ui.berth.deploy("crowded", "hostile", { calls_in_flight: 1, queued_calls: 4 });
  await ui.open();
  const legend = async (label) =>
    parseFloat(await ui.page.locator("figcaption span", { hasText: label }).locator("b").innerText());
  await underLoad([[12, () => ui.berth.call("crowded", "sleep", { ms: 100 })]], async () => {
    for (const label of ["Succeeded", "Refused", "admission"])
      await until(label, async () => (await legend(label)) > 0);
    await ui.page.locator(".chart polyline").first().waitFor({ state: "attached" });
  });
  await until("an empty queue", async () => (await legend("admission")) === 0);
});
