// Stands for berth:plugin/kv in unit tests.

import { Buffer } from "node:buffer";

import type { Entry } from "../kv.ts";
import { current } from "./state.ts";

const PAGE = 1000;

let lastVersion = 0n;

export function get(key: string): Entry | undefined {
  const entry = current().store.get(key);
  return entry && entry.expires > Date.now() ? { value: entry.value.slice(), version: entry.version } : undefined;
}

export function set(key: string, value: Uint8Array, ttlMs: bigint | undefined): bigint {
  lastVersion += 1n;
  const expires = Date.now() + Number(ttlMs ?? Infinity);
  current().store.set(key, { value: new Uint8Array(value), version: lastVersion, expires });
  return lastVersion;
}

export function compareAndSwap(key: string, expected: bigint | undefined, value: Uint8Array, ttlMs?: bigint): bigint {
  if (get(key)?.version !== expected) throw Object.assign(new Error("conflict"), { payload: { tag: "conflict" } });
  return set(key, value, ttlMs);
}

function remove(key: string): void {
  current().store.delete(key);
}
export { remove as delete };

export function listKeys(prefix: string, after: string | undefined): string[] {
  const inByteOrder = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));
  const keys = [...current().store.keys()].filter((key) => key.startsWith(prefix) && get(key));
  const later = keys.filter((key) => after === undefined || inByteOrder(key, after) > 0);
  return later.sort(inByteOrder).slice(0, PAGE);
}
