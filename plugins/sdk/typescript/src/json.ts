export type JsonObject = Record<string, unknown>;

/** The keywords that the SDK reads; a schema may have others. */
export interface Schema {
  [keyword: string]: unknown;
  type?: string;
  enum?: unknown[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function base64(bytes: Uint8Array): string {
  // In chunks, because a call takes only so many arguments.
  let binary = "";
  for (let start = 0; start < bytes.length; start += 8192) {
    binary += String.fromCharCode(...bytes.subarray(start, start + 8192));
  }
  return btoa(binary);
}

/** A wait or a lifetime as the interface's u64. */
export function millis(duration: number): bigint {
  return BigInt(Math.max(0, Math.round(duration)));
}

/** A handler that is not async costs no turn of the event loop. */
export function then<T>(value: T | Promise<T>, next: (value: T) => unknown): unknown {
  return value instanceof Promise ? value.then(next) : next(value);
}
