// A server on the 2.x TypeScript SDK, which speaks 2026-07-28.

import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  acceptedContent,
  completable,
  createMcpHandler,
  inputRequired,
  McpServer,
  ResourceTemplate,
} from "@modelcontextprotocol/server";
import { z } from "zod";

import { Site } from "../../support/site.js";

const NAME = z.object({ name: z.string() });

function text(text) {
  return { content: [{ type: "text", text }] };
}

function createServer() {
  const server = new McpServer({ name: "far", version: "1" });
  const sum = { inputSchema: z.object({ a: z.number(), b: z.number() }), outputSchema: z.object({ sum: z.number() }) };
  server.registerTool("add", sum, ({ a, b }) => ({ ...text(`${a + b}`), structuredContent: { sum: a + b } }));
  server.registerTool("count", {}, async ({ mcpReq }) => {
    const { progressToken } = mcpReq._meta;
    for (const progress of [1, 2]) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total: 2 } });
    }
    return text("counted");
  });
  server.registerTool("greet", {}, ({ mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, "who", NAME);
    if (answer) return text(`Hello, ${answer.name}`);
    return inputRequired({ inputRequests: { who: inputRequired.elicit({ message: "Who?", requestedSchema: NAME }) } });
  });
  server.registerTool("fail", {}, () => {
    throw new Error("out of stock");
  });
  const argsSchema = z.object({ topic: completable(z.string(), (start) => [`${start}ing`]) });
  server.registerPrompt("plan", { argsSchema }, ({ topic }) => {
    return { messages: [{ role: "user", content: { type: "text", text: `Plan ${topic}` } }] };
  });
  server.registerResource("page", new ResourceTemplate("far://pages/{id}", { list: undefined }), {}, (uri, { id }) => {
    return { contents: [{ uri: uri.href, text: `Page ${id}` }] };
  });
  return server;
}

export class TypeScript2 extends Site {
  answer = toNodeHandler(createMcpHandler(createServer));
}
