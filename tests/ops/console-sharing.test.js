// The embedded console in Chromium: mounts, shares, tool search and the directory entry.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useConsole } from "./support/browser.js";

const ui = useConsole();
const admin = (...request) => ui.berth.admin(...request);
const warnings = () => ui.page.getByRole("region", { name: "Warnings" });

async function makeServer(tenant, settings = {}) {
  const path = `/tenants/${tenant}/servers/tools`;
  await admin("PUT", `/tenants/${tenant}`, {});
  await admin("PUT", path, settings);
  return path;
}

/** Returns the status of the save. An earlier save's message may still be on the screen. */
async function save() {
  const saving = ui.page.waitForResponse((response) => response.request().method() === "PUT");
  await ui.button("Save").click();
  return (await saving).status();
}

test("a mount warns until its tools are shared, and then they can be tried", async () => {
  await ui.berth.deploy("owner", "demo");
  const owner = "/tenants/owner/servers/tools";
  const front = await makeServer("front", { auth: "none" });
  await ui.open(`${front}/settings`);
  await ui.add("mount", { Server: "owner/tools", Prefix: "their_" });
  await ui.save("Saved the settings.");
  await warnings().getByText("owner/tools").waitFor();
  assert.deepEqual((await admin("GET", front)).mounts, [{ server: "owner/tools", prefix: "their_" }]);
  await ui.fits("mounts");

  await ui.go(`${owner}/settings`);
  await ui.sees("/mcp/owner/tools");
  await ui.add("share", { With: "front", Tools: "count_*\n echo " });
  await ui.field("Callers").selectOption("Anonymous ones too");
  await ui.save("1 share");
  assert.deepEqual((await admin("GET", owner)).shares, [
    { with: "front", tools: ["count_*", "echo"], anonymous: true },
  ]);

  await ui.go(`${front}/tools`);
  await ui.button("their_count_primes").click();
  assert.equal(await warnings().count(), 0);
  await ui.field("below").fill("100");
  await ui.button("Call").click();
  assert.match(await ui.page.getByRole("region", { name: "Result" }).locator("pre").first().innerText(), /\b25\b/);
  await ui.sees("Mounted from another server");
  await ui.fits("mounted-tool");
});

test("tool search and the directory entry are set and unset", async () => {
  const path = await makeServer("listed");
  const before = await admin("GET", path);
  await ui.open(`${path}/settings`);
  await ui.field("Tool search").selectOption("On: list search_tools and call_tool");
  await ui.field("Listing").selectOption("Listed");
  await ui.field("Description").fill("<b>Notes</b>");
  await ui.field("Website").fill("https://example.com/notes");
  await ui.save("Saved the settings.");
  const { tool_search: toolSearch, directory } = await admin("GET", path);
  assert.equal(toolSearch, true);
  assert.deepEqual(directory, { description: "<b>Notes</b>", website_url: "https://example.com/notes" });

  await ui.field("Tool search").selectOption("Off: list every tool");
  await ui.field("Description").clear();
  await ui.field("Listing").selectOption("Not listed");
  assert.equal(await save(), 200);
  assert.deepEqual(await admin("GET", path), before);
});

test("saving keeps these settings, and a list of no tools does not become all", async () => {
  const path = await makeServer("kept", {
    mounts: [{ server: "a/one" }, { server: "a/two", tools: ["x_*", "y"], prefix: "two_" }],
    shares: [
      { with: "*", tools: [] },
      { with: "b/front", anonymous: true },
    ],
    tool_search: true,
    directory: { description: "Notes.", title: "Notes", website_url: "https://example.com" },
  });
  const before = await admin("GET", path);
  await ui.open(`${path}/settings`);
  await ui.heading("Server settings");
  assert.equal(await ui.entry("share 1").getByLabel("Tools").getAttribute("placeholder"), "None");
  await ui.fits("sharing");
  assert.equal(await save(), 200);
  assert.deepEqual(await admin("GET", path), before);
  await ui.go("/tenants/kept");
  await ui.row("tools").getByText("2 shares").waitFor();
  await ui.fits("sharing-servers");
});

test("a policy bounds whom a server is shared with", async () => {
  const path = await makeServer("bounded");
  await ui.open("/tenants/bounded/policy");
  await ui.field("Set Share with").check();
  await ui.field("Share with").fill("team-*");
  await ui.save("Saved the policy.");
  assert.deepEqual((await admin("GET", "/tenants/bounded")).policy, { share_with: ["team-*"] });
  await ui.fits("share-policy");

  await ui.go(`${path}/settings`);
  await ui.add("share", { With: "strangers" });
  assert.equal(await save(), 403);
  assert.match(await ui.alert(), /Not allowed[^]+strangers/);
  await ui.field("With").fill("team-a");
  assert.equal(await save(), 200);
});
