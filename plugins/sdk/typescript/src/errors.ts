import type { JsonObject } from "./json.ts";

/**
 * From a tool, a result with `isError` that the model can read. From other handlers, error -32603.
 * Any other error does the same, and also writes its stack to the plugin's log.
 */
export class ToolError extends Error {}

/** A JSON-RPC error. It fails a task, and from a filter it refuses the message. */
export class RpcError extends Error {
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

export class InvalidParams extends RpcError {
  constructor(message: string) {
    super(-32602, message);
  }
}

export class ResourceNotFound extends RpcError {
  constructor(uri: string) {
    super(-32002, `resource not found: ${uri}`, { uri });
  }
}

export class MissingCapabilities extends RpcError {
  /** @param required In the shape of client capabilities, such as `{ sampling: {} }`. */
  constructor(required: JsonObject) {
    super(-32021, "the client lacks a required capability", { requiredCapabilities: required });
  }
}
