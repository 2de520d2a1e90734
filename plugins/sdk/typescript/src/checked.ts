// Puts the schemas that a declaration names around its handler.

import type { Signature } from "./derived.ts";
import { InvalidParams, ToolError } from "./errors.ts";
import { then } from "./json.ts";
import type { Handler } from "./registry.ts";
import { asObjectSchema, parse, type StandardSchema, toJsonSchema, underResult } from "./standard.ts";
import { ToolResult } from "./tools.ts";

export interface Declared {
  handler: Handler;
  signature: Signature;
}

/** @param given The `input` option. Without it, the build may have found a schema in the handler's type. */
export function withInput(kind: "tool" | "prompt", name: string, declared: Declared, given?: StandardSchema): Declared {
  const { handler, signature } = declared;
  const schema = given ?? signature.schema;
  if (!schema) return declared;
  const input = asObjectSchema(toJsonSchema(schema, "input", signature.converters));
  if (!input) throw new TypeError(`the input schema of the ${kind} ${name} must be that of an object`);
  // The model can correct a tool's arguments, so it gets to read why they were refused.
  const refuse = (reason: string): Error =>
    new (kind === "tool" ? ToolError : InvalidParams)(`invalid arguments: ${reason}`);
  const pass: Handler = (args, ctx) =>
    then(parse(schema, args, refuse), (parsed) => handler(signature.takesInput ? args : (parsed as never), ctx));
  return { handler: pass, signature: { ...signature, input } };
}

export function withOutput(name: string, declared: Declared, schema: StandardSchema | undefined): Declared {
  if (!schema) return declared;
  const { handler, signature } = declared;
  const own = toJsonSchema(schema, "output", signature.converters);
  const object = asObjectSchema(own);
  const refuse = (reason: string): Error => new Error(`the result of ${name} does not fit its schema: ${reason}`);
  const check = (value: unknown): unknown => (value instanceof ToolResult ? value : parse(schema, value, refuse));
  return {
    handler: (args, ctx) => then(handler(args, ctx), check),
    signature: { ...signature, output: object ?? underResult(own), wrapped: !object },
  };
}
