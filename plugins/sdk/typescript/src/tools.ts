// From what a tool returns to its MCP result.

import { block, Content } from "./content.ts";
import type { Signature } from "./derived.ts";
import type { JsonObject } from "./json.ts";
import type { PlainTool } from "./registry.ts";

/** A tool's result in full. */
export class ToolResult {
  readonly #result: JsonObject;

  constructor(parts: { content?: (string | Content)[]; structured?: unknown; isError?: boolean; meta?: JsonObject }) {
    const { content = [], structured, isError, meta } = parts;
    this.#result = { content: content.map(block), structuredContent: structured, isError, _meta: meta };
  }

  toJSON(): JsonObject {
    return this.#result;
  }
}

export function toolResult(value: unknown, { output, wrapped }: Signature): JsonObject | ToolResult {
  if (value instanceof ToolResult) return value;
  if (output) {
    // The JSON is repeated as text for clients that read only that.
    const structuredContent = wrapped ? { result: value } : value;
    return { content: [block(JSON.stringify(structuredContent))], structuredContent };
  }
  if (isBlock(value)) return { content: [block(value)] };
  if (value === undefined) return { content: [] };
  return { content: Array.isArray(value) && value.every(isBlock) ? value.map(block) : [block(JSON.stringify(value))] };
}

export function plainTool(handler: (args: never) => unknown, signature: Signature): PlainTool {
  const mayBeText = !signature.output;
  const json = (value: unknown): string =>
    mayBeText && typeof value === "string"
      ? `{"content":[{"type":"text","text":${JSON.stringify(value)}}]}`
      : JSON.stringify(toolResult(value, signature));
  return (args) => {
    const value = handler(args);
    return typeof value === "object" && value instanceof Promise ? value.then(json) : json(value);
  };
}

function isBlock(value: unknown): value is string | Content {
  return typeof value === "string" || value instanceof Content;
}
