// The exports of the plugin world, for the entry module that the build writes.

import { Context } from "./context.ts";
import { RpcError, ToolError } from "./errors.ts";
import { Plugin } from "./plugin.ts";
import type { Registry } from "./registry.ts";
import { type Outcome, type Request, Step } from "./step.ts";

export interface World {
  describe: () => string | Promise<string>;
  handle: (request: Request) => Outcome | Promise<Outcome>;
}

/** jco makes a thrown error's `payload` the function's error result. */
class Failure extends Error {
  readonly payload: { code: number; message: string; data: string | undefined };

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.payload = { code, message, data: data === undefined ? undefined : JSON.stringify(data) };
  }
}

export function world(plugin: unknown): World {
  if (!(plugin instanceof Plugin)) throw new TypeError("src/index.ts must export a Plugin as its default");
  const { registry } = plugin;
  const { plainTools } = registry;
  return {
    describe: () => JSON.stringify(registry.manifest()),
    handle: (request) => {
      const tool = request.method === "tools/call" ? plainTools.get(request.name) : undefined;
      if (tool === undefined) return runStep(registry, request);
      // The engine only interprets, so a step, its context and its promises cost more than a small tool itself.
      try {
        const result = tool(JSON.parse(request.arguments) as never);
        if (typeof result === "string") return { tag: "complete", val: result };
        return result.then(
          (val): Outcome => ({ tag: "complete", val }),
          (error: unknown) => failed(request.method, error),
        );
      } catch (error) {
        return failed(request.method, error);
      }
    },
  };
}

async function runStep(registry: Registry, request: Request): Promise<Outcome> {
  const step = new Step(request);
  try {
    const handler = registry.find(request.method, request.name);
    return await step.finish(handler(JSON.parse(request.arguments) as never, new Context(request.name, step)));
  } catch (error) {
    return failed(request.method, error);
  } finally {
    step.isOver = true;
  }
}

function failed(method: string, error: unknown): Outcome {
  if (error instanceof RpcError) throw new Failure(error.code, error.message, error.data);
  const text = error instanceof ToolError ? error.message : summary(error);
  if (!(error instanceof ToolError)) console.error(error);
  if (method !== "tools/call") throw new Failure(-32603, text);
  return { tag: "complete", val: JSON.stringify({ content: [{ type: "text", text }], isError: true }) };
}

/** A failed request's own message may be only "fetch failed", or a client library's "Network Error". */
function summary(error: unknown): string {
  const text = String(error);
  let cause = error;
  for (let depth = 0; cause instanceof Error && depth < 8; depth += 1) {
    if (cause.name === "HttpClientError" && !text.includes(cause.message)) return `${text}: ${cause.message}`;
    cause = cause.cause;
  }
  return text;
}
