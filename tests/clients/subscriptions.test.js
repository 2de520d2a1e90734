// Subscriptions, from clients that know nothing of berth's catch-up.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { modern, v1 } from "./support/clients.js";
import { Daemon } from "./support/daemon.js";
import { eventually } from "./support/programs.js";

const daemon = new Daemon();
let url, key;

before(async () => {
  await daemon.start();
  url = await daemon.host("acme", "demo");
  ({ key } = await daemon.newKey("acme"));
});
after(() => daemon.stop());

test("the 1.x client hears of a resource until it unsubscribes", async (t) => {
  const updates = [];
  const client = await v1(t, url, { key, updates });
  await client.subscribeResource({ uri: "note://dropped" });
  await client.subscribeResource({ uri: "note://kept" });
  await client.unsubscribeResource({ uri: "note://dropped" });

  // Changes arrive in order, so the last one shows that the others are not merely late.
  for (const name of ["dropped", "unwatched", "kept"]) await daemon.setNote(name, "changed");
  await eventually("the update", () => updates.includes("note://kept"));
  assert.deepEqual(new Set(updates), new Set(["note://kept"]));
});

test("the 2.x client that listens again hears what it missed", async (t) => {
  const [updates, filter] = [[], { resourceSubscriptions: ["note://missed"] }];
  const client = await modern(t, url, { key, updates });
  const first = await client.listen(filter);
  assert.deepEqual(first.honoredFilter, filter);
  await first.close();

  await daemon.setNote("missed", "while away");
  assert.deepEqual(updates, []);
  await client.listen(filter);
  await eventually("the update", () => updates.includes("note://missed"));
});
