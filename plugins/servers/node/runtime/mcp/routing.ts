// From 2026-07-28 on, HTTP headers repeat parts of a message, and a server refuses a request without them.

import type { HeaderList } from "../node/http/messages.ts";

export interface Schema {
  "x-mcp-header"?: string;
  properties?: Record<string, Schema>;
}

export interface Message {
  id?: string | number | null;
  method?: string;
  params?: { name?: string; uri?: string; arguments?: unknown; cursor?: string; _meta?: Record<string, string> };
  result?: { protocolVersion?: string; tools?: { name: string; inputSchema: Schema }[]; nextCursor?: string };
  error?: { code?: number };
}

export const HEADER_MISMATCH = -32020;

function encode(value: string): string {
  const isPlain = /^[!-~]+$/.test(value) && !value.startsWith("=?");
  return isPlain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

function argumentHeaders(schema: Schema | undefined, value: unknown): HeaderList {
  if (!schema || value === undefined || value === null) return [];
  const name = schema["x-mcp-header"];
  if (name)
    return [[`mcp-param-${name.toLowerCase()}`, encode(typeof value === "string" ? value : JSON.stringify(value))]];
  const members = value as Record<string, unknown>;
  return Object.entries(schema.properties ?? {}).flatMap(([key, inner]) => argumentHeaders(inner, members[key]));
}

/** `schemas` has the input schemas of the tools, as far as they are known. */
export function routingHeaders({ method = "", params }: Message, schemas: Map<string, Schema>): HeaderList {
  const version = params?._meta?.["io.modelcontextprotocol/protocolVersion"];
  if (version === undefined) return [];
  const headers: HeaderList = [
    ["mcp-protocol-version", version],
    ["mcp-method", method],
  ];
  const name = params?.name ?? params?.uri;
  if (name !== undefined) headers.push(["mcp-name", encode(name)]);
  if (method === "tools/call") headers.push(...argumentHeaders(schemas.get(name ?? ""), params?.arguments));
  return headers;
}
