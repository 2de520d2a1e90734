// The steps that connect curl or an official SDK to a server. A step that is `false` is left out.

import { pretty } from "../ui/format.js";

/** The first revision of MCP that needs no handshake. */
const MODERN = "2026-07-28";

function setCredential({ auth, variable }) {
  if (auth === "none") return false;
  if (auth === "key") return { text: "Put the key in the environment:", code: `export ${variable}=PASTE_THE_KEY_HERE` };
  const text = "Get an access token for this server from your identity provider, and put it in the environment:";
  return { text, code: `export ${variable}=PASTE_THE_TOKEN_HERE` };
}

function listTools() {
  const _meta = { "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} };
  const headers = [`MCP-Protocol-Version: ${MODERN}`, "Mcp-Method: tools/list"];
  return { text: "List the tools:", headers, method: "tools/list", params: { _meta } };
}

function handshake(protocolVersion) {
  const params = { protocolVersion, capabilities: {}, clientInfo: { name: "curl", version: "1" } };
  return { text: "Begin a session:", headers: [], method: "initialize", params };
}

function curl(target) {
  const { url, variable, versions } = target;
  const isModern = !versions?.length || versions.includes(MODERN);
  const { text, headers, method, params } = isModern ? listTools() : handshake(versions.toSorted().at(-1));
  const allHeaders = ["Content-Type: application/json", ...headers];
  if (variable) allHeaders.unshift(`Authorization: Bearer $${variable}`);
  const body = pretty({ jsonrpc: "2.0", id: 1, method, params }).replaceAll("\n", "\n  ");
  const words = [`curl '${url}'`, ...allHeaders.map((header) => `-H "${header}"`), `-d '${body}'`];
  return [setCredential(target), { text, code: words.join(" \\\n  ") }];
}

const openPython = ({ url }) => `import asyncio

from mcp import Client


async def main():
    async with Client("${url}") as client:
        for tool in (await client.list_tools()).tools:
            print(tool.name)


asyncio.run(main())`;

const guardedPython = ({ url, variable }) => `import asyncio
import os

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

URL = "${url}"
HEADERS = {"Authorization": f"Bearer {os.environ['${variable}']}"}


async def main():
    async with httpx2.AsyncClient(headers=HEADERS, timeout=60) as http:
        async with Client(streamable_http_client(URL, http_client=http)) as client:
            for tool in (await client.list_tools()).tools:
                print(tool.name)


asyncio.run(main())`;

const python = (target) => [
  setCredential(target),
  { text: "Install the SDK:", code: "pip install 'mcp>=2'" },
  { text: "List the tools:", code: target.variable ? guardedPython(target) : openPython(target) },
];

function typescript(target) {
  const { url, variable } = target;
  const headers = `{ Authorization: \`Bearer \${process.env.${variable}}\` }`;
  const options = variable ? `, {\n  requestInit: { headers: ${headers} },\n}` : "";
  const code = `import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const url = new URL("${url}");
const transport = new StreamableHTTPClientTransport(url${options});
const client = new Client({ name: "example", version: "1.0.0" }, { versionNegotiation: { mode: "auto" } });
await client.connect(transport);
for (const tool of (await client.listTools()).tools) console.log(tool.name);
await client.close();`;
  return [
    setCredential(target),
    { text: "Install the SDK:", code: "npm install @modelcontextprotocol/client" },
    { text: "List the tools, in an ES module:", code },
  ];
}

export const PROGRAMS = {
  curl: { label: "curl", steps: curl },
  python: { label: "Python SDK", steps: python },
  typescript: { label: "TypeScript SDK", steps: typescript },
};
