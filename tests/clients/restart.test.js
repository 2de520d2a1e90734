// Unmodified clients across a stop, a crash and a hot restart.

import assert from "node:assert/strict";
import { test } from "node:test";

import { call, CONFIRMED, handshaking, modern, recordingFetch, v1 } from "./support/clients.js";
import { Daemon } from "./support/daemon.js";
import { eventually } from "./support/programs.js";

/** By default the clients give up on their stream after two tries, which a busy machine can outlast. */
const reconnectionOptions = {
  initialReconnectionDelay: 200,
  maxReconnectionDelay: 200,
  reconnectionDelayGrowFactor: 1,
  maxRetries: 450,
};

async function serve(t) {
  const daemon = new Daemon();
  t.after(() => daemon.stop());
  await daemon.start();
  return { daemon, url: await daemon.host("acme", "demo"), key: (await daemon.newKey("acme")).key };
}

for (const [name, connect, signal] of [["1.x", v1, "SIGKILL"], ["2.x", handshaking, "SIGTERM"]]) {
  test(`the ${name} client keeps its handshake and its subscription across ${signal}`, async (t) => {
    const { daemon, url, key } = await serve(t);
    const [wire, updates] = [recordingFetch(), []];
    const options = { key, updates, onElicit: () => CONFIRMED, fetch: wire.fetch, reconnectionOptions };
    const client = await connect(t, url, options);
    await client.subscribeResource({ uri: "note://plan" });
    await eventually("the GET stream", () => wire.exchanges.some(({ method, status }) => !method && status === 200));

    await daemon.stop(signal);
    await daemon.startAgain();

    await call(client, "note_set", { name: "plan", text: "sail" });
    await eventually("the update", () => updates.includes("note://plan"));
    // berth asks only a client that declared elicitation, so the handshake's capabilities have survived too.
    assert.equal(await call(client, "note_delete", { name: "plan" }), "deleted plan");
    assert.equal(wire.count("initialize"), 1);
  });
}

/** Calls without a pause, on several connections, until stopped. */
function keepCalling(client) {
  const [failures, state] = [[], { sent: 0, isStopped: false }];
  const loops = Array.from({ length: 4 }, async () => {
    while (!state.isStopped) {
      const text = `call ${state.sent++}`;
      try {
        assert.equal(await call(client, "echo", { text }), text);
      } catch (error) {
        failures.push(error);
      }
    }
  });
  return {
    more(calls) {
      const goal = state.sent + calls;
      return eventually(`${calls} more calls`, () => state.sent >= goal);
    },
    async stop() {
      state.isStopped = true;
      await Promise.all(loops);
      return failures;
    },
  };
}

test("a client that listens once hears changes after two hot restarts, and none of its calls fails", async (t) => {
  const { daemon, url, key } = await serve(t);
  const [wire, updates, notes] = [recordingFetch(), [], ["first", "second"]];
  const client = await modern(t, url, { key, updates, fetch: wire.fetch });
  const subscription = await client.listen({ resourceSubscriptions: notes.map((name) => `note://${name}`) });

  const calls = keepCalling(client);
  let failures;
  try {
    await calls.more(50);
    for (const name of notes) {
      await daemon.hotRestart();
      await daemon.setNote(name, "published by the new process");
      await eventually(`the update of ${name}`, () => updates.includes(`note://${name}`));
      await calls.more(50);
    }
  } finally {
    failures = await calls.stop();
  }
  assert.deepEqual(failures, []);
  assert.equal(wire.count("subscriptions/listen"), 1);

  await subscription.close();
  assert.equal(await subscription.closed, "local");
  await eventually("the first process to leave, as it has no stream left", () => daemon.program.child.exitCode === 0);
});
