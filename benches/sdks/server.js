// The echo tool on the official TypeScript SDK. With an argument, the fetch tool instead.

import { createServer } from "node:http";
import { argv, stdout } from "node:process";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

// The SDK wants a new server for each request, but the schema can be made once.
const echo = { description: "Returns the text that it is given.", inputSchema: z.object({ text: z.string() }) };
const page = { description: "Returns the body at a URL.", inputSchema: z.object({ url: z.string() }) };

async function fetchText({ url }) {
  const response = await globalThis.fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return { content: [{ type: "text", text: await response.text() }] };
}

function newServer() {
  const server = new McpServer({ name: "echo", version: "1" });
  if (argv.length > 2) server.registerTool("fetch", page, fetchText);
  else server.registerTool("echo", echo, ({ text }) => ({ content: [{ type: "text", text }] }));
  return server;
}

const http = createServer(toNodeHandler(createMcpHandler(newServer, { responseMode: "json" })));
http.listen(0, "127.0.0.1", () => stdout.write(`mcp http://127.0.0.1:${http.address().port}/mcp\n`));
