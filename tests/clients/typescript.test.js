// What every official TypeScript client must be able to do, in either era.

import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";

import { call, CLIENTS, CONFIRMED, recordingFetch } from "./support/clients.js";
import { Daemon } from "./support/daemon.js";

const daemon = new Daemon();
let url, key;

before(async () => {
  await daemon.start();
  url = await daemon.host("acme", "demo");
  ({ key } = await daemon.newKey("acme"));
  await daemon.admin("PUT", "/tenants/rival", {});
});
after(() => daemon.stop());

async function assertUnauthorized(attempt, { exchanges }) {
  await assert.rejects(attempt);
  assert.equal(exchanges.at(-1).status, 401);
}

for (const [name, connect] of CLIENTS) {
  describe(name, () => {
    it("lists and calls an uploaded plugin's tools", async (t) => {
      const client = await connect(t, url, { key });
      const { tools } = await client.listTools();
      assert.deepEqual(tools.find((tool) => tool.name === "echo").inputSchema.required, ["text"]);
      assert.equal(await call(client, "echo", { text: "héllo ⚓" }), "héllo ⚓");
    });

    it("is refused without a key", async (t) => {
      const wire = recordingFetch();
      await assertUnauthorized(connect(t, url, { fetch: wire.fetch }), wire);
    });

    it("is refused with another tenant's key", async (t) => {
      const [wire, rival] = [recordingFetch(), await daemon.newKey("rival")];
      await assertUnauthorized(connect(t, url, { key: rival.key, fetch: wire.fetch }), wire);
    });

    it("is refused as soon as its key is revoked", async (t) => {
      const [wire, doomed] = [recordingFetch(), await daemon.newKey("acme")];
      const client = await connect(t, url, { key: doomed.key, fetch: wire.fetch });
      assert.equal(await call(client, "echo", { text: "before" }), "before");
      await daemon.admin("DELETE", `/tenants/acme/keys/${doomed.id}`);
      await assert.rejects(call(client, "echo", { text: "after" }));
      assert.equal(wire.exchanges.findLast((sent) => sent.method === "tools/call").status, 401);
    });

    it("deletes a note only once the user has confirmed", async (t) => {
      const [answers, questions] = [[{ action: "decline" }, CONFIRMED], []];
      const onElicit = ({ message }) => answers[questions.push(message) - 1];
      const client = await connect(t, url, { key, onElicit });
      const read = () => client.readResource({ uri: "note://plan" });
      await call(client, "note_set", { name: "plan", text: "sail" });

      assert.equal(await call(client, "note_delete", { name: "plan" }), "kept plan");
      assert.equal((await read()).contents[0].text, "sail");
      assert.equal(await call(client, "note_delete", { name: "plan" }), "deleted plan");
      await assert.rejects(read, /not found/i);
      assert.deepEqual(questions, Array(2).fill('Delete the note "plan"?'));
    });
  });
}
