// Durable state, private to this plugin on this server and shared by its versions.

import * as store from "berth:plugin/kv@1.0.0";

import { ToolError } from "./errors.ts";
import { millis } from "./json.ts";

/** The most keys that the host lists at once. */
const PAGE = 1000;

/** The key's version is not the expected one. */
export class Conflict extends ToolError {}

/** The key, the value or the plugin's total is over a limit. */
export class OverLimit extends ToolError {}

export interface Entry {
  value: Uint8Array;
  /** Differs after every write of the key. */
  version: bigint;
}

export function get(key: string): Entry | undefined {
  return store.get(key);
}

export function getText(key: string): string | undefined {
  const entry = get(key);
  return entry && new TextDecoder().decode(entry.value);
}

export function getJson(key: string): unknown {
  return parse(get(key));
}

/** Stores a value, for `ttlMs` or for good, and returns its version. */
export function set(key: string, value: string | Uint8Array, ttlMs?: number): bigint {
  return write(() => store.set(key, bytes(value), lifetime(ttlMs)));
}

export function setJson(key: string, value: unknown, ttlMs?: number): bigint {
  return set(key, JSON.stringify(value ?? null), ttlMs);
}

/** Like `set`, if the key is at version `expected`, or is absent where that is undefined. Else throws `Conflict`. */
export function compareAndSwap(
  key: string,
  expected: bigint | undefined,
  value: string | Uint8Array,
  ttlMs?: number,
): bigint {
  return write(() => store.compareAndSwap(key, expected, bytes(value), lifetime(ttlMs)));
}

/** Changes a JSON value atomically and returns the new one. `change` runs again if another call wrote first. */
export function update<T>(key: string, change: (old: T | undefined) => T): T {
  for (;;) {
    const old = get(key);
    const changed = change(parse(old) as T | undefined);
    try {
      compareAndSwap(key, old?.version, JSON.stringify(changed ?? null));
      return changed;
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
    }
  }
}

export function remove(key: string): void {
  store.delete(key);
}

/** Every key that starts with `prefix`, in byte order. */
export function* keys(prefix = ""): Generator<string, void> {
  let page: string[] = [];
  do {
    page = store.listKeys(prefix, page.at(-1));
    yield* page;
  } while (page.length >= PAGE);
}

function write(attempt: () => bigint): bigint {
  try {
    return attempt();
  } catch (error) {
    const { payload } = error as { payload?: { tag: "conflict" } | { tag: "over-limit"; val: string } };
    if (!payload) throw error;
    if (payload.tag === "over-limit") throw new OverLimit(payload.val);
    throw new Conflict("the key's version is not the expected one");
  }
}

function parse(entry: Entry | undefined): unknown {
  return entry && JSON.parse(new TextDecoder().decode(entry.value));
}

function bytes(value: string | Uint8Array): Uint8Array {
  return typeof value === "string" ? new TextEncoder().encode(value) : value;
}

function lifetime(ttlMs: number | undefined): bigint | undefined {
  return ttlMs === undefined ? undefined : millis(ttlMs);
}
