// Tasks in their 2025-11-25 form, from the 1.x client.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { CallToolResultSchema, CreateTaskResultSchema } from "@modelcontextprotocol/sdk/types.js";

import { call, CONFIRMED, v1 } from "./support/clients.js";
import { Daemon } from "./support/daemon.js";

const AS_TASK = { task: { ttl: 600_000 } };
const SHORT = { name: "countdown", arguments: { steps: 3, interval_ms: 20 } };
const ENDLESS = { name: "countdown", arguments: { steps: 1000, interval_ms: 60_000 } };

const daemon = new Daemon();
let url, key;

before(async () => {
  await daemon.start();
  url = await daemon.host("acme", "demo");
  ({ key } = await daemon.newKey("acme"));
});
after(() => daemon.stop());

async function create(client, params) {
  const { task } = await client.request({ method: "tools/call", params }, CreateTaskResultSchema, AS_TASK);
  return task.taskId;
}

/** Lets the client drive a task, and returns the text of its result. */
async function follow(client, params) {
  const messages = await Array.fromAsync(client.experimental.tasks.callToolStream(params, undefined, AS_TASK));
  assert.equal(messages[0].type, "taskCreated", messages[0].error);
  assert.equal(messages.at(-1).type, "result", messages.at(-1).error);
  return messages.at(-1).result.content[0].text;
}

test("a call becomes a task, which is polled to its result", async (t) => {
  assert.equal(await follow(await v1(t, url, { key }), SHORT), "counted down from 3");
});

test("tasks/result waits for the end", async (t) => {
  const client = await v1(t, url, { key });
  const taskId = await create(client, SHORT);
  const result = await client.experimental.tasks.getTaskResult(taskId, CallToolResultSchema);
  assert.equal(result.content[0].text, "counted down from 3");
  assert.deepEqual(result._meta["io.modelcontextprotocol/related-task"], { taskId });
  assert.equal((await client.experimental.tasks.getTask(taskId)).status, "completed");
});

test("a task asks for confirmation", async (t) => {
  const client = await v1(t, url, { key, onElicit: () => CONFIRMED });
  await call(client, "note_set", { name: "plan", text: "sail" });
  assert.equal(await follow(client, { name: "note_delete", arguments: { name: "plan" } }), "deleted plan");
});

test("only its owner lists and cancels a task", async (t) => {
  const client = await v1(t, url, { key: (await daemon.newKey("acme")).key });
  const [owner, colleague] = [client.experimental.tasks, (await v1(t, url, { key })).experimental.tasks];
  const taskId = await create(client, ENDLESS);

  assert.ok(!(await colleague.listTasks()).tasks.some((task) => task.taskId === taskId));
  await assert.rejects(colleague.cancelTask(taskId), { code: -32602 });

  assert.deepEqual((await owner.listTasks()).tasks.map((task) => [task.taskId, task.status]), [[taskId, "working"]]);
  assert.equal((await owner.cancelTask(taskId)).status, "cancelled");
  assert.equal((await owner.getTask(taskId)).status, "cancelled");
});
