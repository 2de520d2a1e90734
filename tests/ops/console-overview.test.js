// The embedded console in Chromium: the overview of two nodes behind a balancer.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startBalancer } from "./support/balancer.js";
import { startBerth, TOKEN } from "./support/berth.js";
import { useConsole } from "./support/browser.js";
import { underLoad } from "./support/load.js";
import { until } from "./support/system.js";

const ui = useConsole({ flags: ["--node-name", "east"], prepare });
let west;

async function prepare() {
  await ui.berth.deploy("steady", "hostile");
  await ui.berth.deploy("crowded", "hostile", { calls_in_flight: 1, queued_calls: 4 });
  west = await startBerth(["--node-name", "west"], {}, ui.berth.dataDir);
}

after(() => west?.stop());

const region = (name) => ui.page.getByRole("region", { name, exact: true });

async function legend(label) {
  return Number(await ui.page.locator("figcaption span", { hasText: label }).locator("b").innerText());
}

async function openThroughBalancer(t) {
  const balancer = await startBalancer([ui.berth.urls.admin, west.urls.admin]);
  t.after(() => balancer.stop());
  await ui.page.goto(balancer.url);
  await ui.field("Admin token or key").fill(TOKEN);
  await ui.page.keyboard.press("Enter");
  await region("Traffic by minute").waitFor();
}

test("through a balancer it shows the calls of both nodes, each once, and says whose the queues are", async (t) => {
  for (let count = 0; count < 9; count++) await ui.berth.call("steady", "counter");
  for (let count = 0; count < 3; count++) await west.call("steady", "counter");
  await west.call("steady", "trap");
  await openThroughBalancer(t);
  await until("all the calls", async () => (await legend("Succeeded")) === 12 && (await legend("Failed")) === 1);

  for (const node of ["west", "east"]) {
    await region("Nodes").getByText(node).waitFor();
    await ui.button(node).click();
    await ui.heading(`Queues on the node ${node}`);
  }
  // Each node answers once more, and nothing is added or switched.
  for (let count = 0; count < 2; count++) await ui.page.waitForResponse("**/v1/traffic");
  assert.equal(await region("Queues on the node east").count(), 1);
  assert.deepEqual([await legend("Succeeded"), await legend("Failed"), await legend("Refused")], [12, 1, 0]);
  assert.match(await ui.page.locator(".figures").innerText(), /^Calls, last 5 min\s+13\s+Failed, last 5 min\s+1\s/);

  await region("Busiest tenants").getByRole("link", { name: "steady" }).click();
  await ui.heading("Quotas");
});

test("an overloaded tenant is named, and its name leads to its refused calls", async () => {
  await ui.open();
  const named = region("Most refused tenants").getByRole("link", { name: "crowded" });
  await underLoad([[12, () => ui.berth.call("crowded", "sleep", { ms: 100 })]], async () => {
    await until("a queue", async () => (await legend("admission")) > 0);
    await named.waitFor();
  });
  await ui.fits("overview");
  await until("an empty queue", async () => (await legend("admission")) === 0);
  await named.click();
  await ui.heading("crowded");
  await ui.row("Limit reached").first().waitFor();
});

test("a tenant's viewer sees only its traffic, and its deployer none", async () => {
  const newKey = (role) => ui.berth.admin("POST", "/tenants/steady/keys", { name: role, role });
  await ui.open("/", (await newKey("viewer")).key);
  await ui.heading("steady's queue on the node east");
  assert.equal(await legend("Refused"), 0);
  assert.equal(await region("Nodes").or(region("Busiest tenants")).count(), 0);
  await ui.button("Sign out").click();

  await ui.open("/", (await newKey("deployer")).key);
  await ui.sees("Your roles do not include a tenant's traffic.");
});

test("it is not live while berth is frozen, recovers by itself, and says on any page that berth is gone", async () => {
  await ui.open();
  await region("Traffic by minute").waitFor();
  ui.berth.signal("SIGSTOP");
  await ui.page.getByRole("main").getByText("Not live", { exact: true }).waitFor();
  assert.match(await ui.alert(), /has not answered for 5 seconds/);
  assert.equal(await ui.page.getByText("Store is up").count(), 0);
  await ui.fits("not-live");
  ui.berth.signal("SIGCONT");
  await ui.sees("Store is up");

  await ui.navigate("Tenants");
  await ui.heading("Tenants");
  await ui.berth.stop();
  await ui.page.getByRole("complementary").getByText("Not live").waitFor();
});
