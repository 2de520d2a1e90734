// A remote server's tasks, which berth polls.

import assert from "node:assert/strict";
import { test } from "node:test";

import { CallToolResultSchema, CreateTaskResultSchema } from "@modelcontextprotocol/sdk/types.js";

import { v1 } from "../support/clients.js";
import { eventually } from "../support/programs.js";
import { accept, answering, FORM, textOf } from "./front.js";
import { HANDSHAKE, startMock, STATELESS, textResult, tool } from "./mock.js";

const TASKS = "io.modelcontextprotocol/tasks";
const CAN_WAIT = { capabilities: { elicitation: {}, extensions: { [TASKS]: {} } } };
const WORKING = { taskId: "far-1", status: "working", statusMessage: "Busy" };

/** Its task works for a while, asks for a name, and greets. One poll fails on the way. */
async function startTaskServer(t, version) {
  const mock = await startMock(t, version);
  const polls = () => mock.received("tasks/get").length;
  mock.intercept = ({ method }, response) => method === "tasks/get" && polls() === 2 && response.writeHead(503).end();
  if (version === STATELESS) {
    mock.capabilities.extensions = { [TASKS]: {} };
    const inputRequests = { who: { method: "elicitation/create", params: FORM } };
    let pollsBeforeUpdate = Infinity;
    let name;
    mock.handlers = {
      "tools/call": () => ({ resultType: "task", ...WORKING }),
      "tasks/get": () => {
        if (polls() === 1) return { ...WORKING, pollIntervalMs: 10 };
        // The first poll after the answer does not show it yet.
        if (polls() > pollsBeforeUpdate + 1) return { status: "completed", result: textResult(`Hello, ${name}`) };
        return { status: "input_required", inputRequests, pollIntervalMs: 10 };
      },
      "tasks/update": ({ params }) => {
        pollsBeforeUpdate = polls();
        name = params.inputResponses.who.content.name;
        return {};
      },
    };
  } else {
    mock.capabilities.tasks = { requests: { tools: { call: {} } } };
    mock.tools = [tool("echo", { execution: { taskSupport: "optional" } })];
    mock.handlers = {
      "tools/call": ({ params }) => (params.task ? { task: WORKING } : textResult("at once")),
      "tasks/get": () => (polls() === 1 ? { ...WORKING, pollInterval: 10 } : { status: "input_required" }),
      "tasks/result": async (call) => {
        const _meta = { "io.modelcontextprotocol/related-task": { taskId: WORKING.taskId } };
        const { result } = await call.ask("elicitation/create", { ...FORM, _meta });
        // Longer than one step reads the stream.
        await new Promise((resolve) => setTimeout(resolve, 1000));
        return textResult(`Hello, ${result.content.name}`);
      },
    };
  }
  return mock;
}

export function testTasks(front) {
  for (const version of [STATELESS, HANDSHAKE]) {
    /** Begins a task, and returns the means to wait for a status of it. */
    async function begin(server) {
      const { taskId, statusMessage } = await server.call({}, CAN_WAIT);
      assert.equal(statusMessage, "Busy");
      const get = async () => (await server.request("tasks/get", { taskId }, CAN_WAIT)).result;
      return (status) => eventually(status, () => get().then((task) => task.status === status && task));
    }

    test(`a ${version} server's task becomes that of a 2026-07-28 client`, async (t) => {
      const mock = await startTaskServer(t, version);
      const server = await front.proxy(mock.endpoint);
      const until = await begin(server);
      const asking = await until("input_required");
      assert.ok(!JSON.stringify(asking).includes(WORKING.taskId));
      await server.request("tasks/update", { taskId: asking.taskId, ...answering(asking, accept("Ada")) }, CAN_WAIT);
      assert.equal(textOf((await until("completed")).result), "Hello, Ada");
      assert.equal(mock.received("tools/call").length, 1);
    });

    test(`a ${version} server's task becomes that of a 2025-11-25 client`, async (t) => {
      const mock = await startTaskServer(t, version);
      const server = await front.proxy(mock.endpoint);
      const client = await v1(t, server.url, { key: front.key, onElicit: () => accept("Ada") });
      const request = { method: "tools/call", params: { name: "echo" } };
      const { task } = await client.request(request, CreateTaskResultSchema, { task: {} });
      const result = await client.experimental.tasks.getTaskResult(task.taskId, CallToolResultSchema);
      assert.equal(textOf(result), "Hello, Ada");
      assert.equal(mock.received("tools/call").length, 1);
    });

    test(`a task that a ${version} server cancels fails`, async (t) => {
      const mock = await startTaskServer(t, version);
      mock.handlers["tasks/get"] = () => ({ status: "cancelled", statusMessage: "by the operator" });
      const until = await begin(await front.proxy(mock.endpoint));
      assert.match((await until("failed")).error.message, /cancelled: by the operator/);
    });
  }

  test("a caller without tasks does not ask for one", async (t) => {
    const mock = await startTaskServer(t, HANDSHAKE);
    const server = await front.proxy(mock.endpoint);
    assert.equal(textOf(await server.call()), "at once");
  });
}
