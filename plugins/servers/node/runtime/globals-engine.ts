// The globals that libraries take while they load. So this file comes first, and imports none of them.

import { runAsync, runAtOnce, runGenerator } from "./engine/async.ts";
import { queueMicrotask } from "./engine/jobs.ts";
import { Promise } from "./engine/promise.ts";
import { random } from "./engine/random.ts";
import { completeCallSites } from "./engine/stack.ts";
import { timers } from "./engine/timers.ts";
import * as encoding from "./web/encoding.ts";
import * as events from "./web/events.ts";

/** The engine's own would wait on the engine's promises. */
async function fromAsync(items: AsyncIterable<unknown>, map = (item: unknown, _index: number) => item) {
  const array: unknown[] = [];
  for await (const item of items) array.push(await map(item, array.length));
  return array;
}

/** With one thread, every access is atomic. */
const Atomics = {
  load: (array: Int32Array, index: number) => array[index],
  store: (array: Int32Array, index: number, value: number) => (array[index] = value),
  add: (array: Int32Array, index: number, value: number) => (array[index]! += value) - value,
  notify: () => 0,
};

const { TextDecoder, TextEncoder } = encoding;
Object.assign(globalThis, { global: globalThis, Promise, queueMicrotask, TextDecoder, TextEncoder }, timers, events);
Object.assign(globalThis, { Atomics });
Object.assign(Array, { fromAsync });
Object.assign(Math, { random });
Object.defineProperty(globalThis, "__berth", { value: { runAsync, runAtOnce, runGenerator } });
completeCallSites();
