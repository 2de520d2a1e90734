// The exports of the plugin world, for the entry module that the build writes.

import { Context } from "./context.ts";
import { RpcError, ToolError } from "./errors.ts";
import { Plugin } from "./plugin.ts";
import { type Outcome, type Request, Step } from "./step.ts";

interface World {
  describe: () => string;
  handle: (request: Request) => Promise<Outcome>;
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
  return {
    describe: () => JSON.stringify(registry.manifest()),
    handle: async (request) => {
      const step = new Step(request);
      try {
        const handler = registry.find(request.method, request.name);
        return await step.finish(handler(JSON.parse(request.arguments) as never, new Context(request.name, step)));
      } catch (error) {
        return failed(request.method, error);
      } finally {
        step.isOver = true;
      }
    },
  };
}

function failed(method: string, error: unknown): Outcome {
  if (error instanceof RpcError) throw new Failure(error.code, error.message, error.data);
  const text = error instanceof ToolError ? error.message : String(error);
  if (!(error instanceof ToolError)) console.error(error instanceof Error ? `${text}\n${error.stack ?? ""}` : text);
  if (method !== "tools/call") throw new Failure(-32603, text);
  return { tag: "complete", val: JSON.stringify({ content: [{ type: "text", text }], isError: true }) };
}
