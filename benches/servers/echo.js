// The echo tool on the official TypeScript SDK, over stdio.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

serveStdio(() => {
  const server = new McpServer({ name: "echo", version: "1" });
  const echo = { description: "Returns the text that it is given.", inputSchema: z.object({ text: z.string() }) };
  server.registerTool("echo", echo, ({ text }) => ({ content: [{ type: "text", text }] }));
  return server;
});
