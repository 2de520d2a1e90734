// The echo tool on the official TypeScript SDK.

import { createServer } from "node:http";
import { stdout } from "node:process";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

// The SDK wants a new server for each request, but the schema can be made once.
const echo = { description: "Returns the text that it is given.", inputSchema: z.object({ text: z.string() }) };

function newServer() {
  const server = new McpServer({ name: "echo", version: "1" });
  server.registerTool("echo", echo, ({ text }) => ({ content: [{ type: "text", text }] }));
  return server;
}

const http = createServer(toNodeHandler(createMcpHandler(newServer, { responseMode: "json" })));
http.listen(0, "127.0.0.1", () => stdout.write(`mcp http://127.0.0.1:${http.address().port}/mcp\n`));
