// A server on the 1.x TypeScript SDK, which knows only the handshake era.

import { randomUUID } from "node:crypto";

import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { completable } from "@modelcontextprotocol/sdk/server/completable.js";
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ElicitResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

import { Site } from "../../support/site.js";
import { FORM } from "../front.js";
import { textResult } from "../mock.js";

function createServer(taskStore) {
  const capabilities = { tasks: { requests: { tools: { call: {} } } } };
  const server = new McpServer({ name: "far", version: "1" }, { capabilities, taskStore });
  const sum = { inputSchema: { a: z.number(), b: z.number() }, outputSchema: { sum: z.number() } };
  server.registerTool("add", sum, ({ a, b }) => ({ ...textResult(`${a + b}`), structuredContent: { sum: a + b } }));
  server.registerTool("count", {}, async ({ _meta: { progressToken }, sendNotification }) => {
    for (const progress of [1, 2]) {
      await sendNotification({ method: "notifications/progress", params: { progressToken, progress, total: 2 } });
    }
    return textResult("counted");
  });
  server.registerTool("greet", {}, async ({ sendRequest }) => {
    const { content } = await sendRequest({ method: "elicitation/create", params: FORM }, ElicitResultSchema);
    return textResult(`Hello, ${content.name}`);
  });
  server.registerTool("fail", {}, () => {
    throw new Error("out of stock");
  });
  server.experimental.tasks.registerToolTask("brew", { execution: { taskSupport: "required" } }, { createTask });
  const argsSchema = { topic: completable(z.string(), (start) => [`${start}ing`]) };
  server.registerPrompt("plan", { argsSchema }, ({ topic }) => {
    return { messages: [{ role: "user", content: { type: "text", text: `Plan ${topic}` } }] };
  });
  server.registerResource("page", new ResourceTemplate("far://pages/{id}", { list: undefined }), {}, (uri, { id }) => {
    return { contents: [{ uri: uri.href, text: `Page ${id}` }] };
  });
  return server;
}

async function createTask({ taskStore }) {
  const task = await taskStore.createTask({ pollInterval: 100 });
  setTimeout(() => taskStore.storeTaskResult(task.taskId, "completed", textResult("brewed")), 300);
  return { task };
}

export class TypeScript1 extends Site {
  #transports = new Map();
  #tasks = new InMemoryTaskStore();

  async answer(request, response) {
    const session = request.headers["mcp-session-id"];
    const transport = session ? this.#transports.get(session) : await this.#newTransport();
    await (transport ? transport.handleRequest(request, response) : response.writeHead(404).end());
  }

  async #newTransport() {
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => this.#transports.set(id, transport),
    });
    await createServer(this.#tasks).connect(transport);
    return transport;
  }
}
