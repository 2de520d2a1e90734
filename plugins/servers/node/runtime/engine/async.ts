// Runs async functions, which the build turns into generators.

import { current } from "./context.ts";
import { first, follow, FULFILLED, fulfilled, type MaybePromise, OWN_THEN, pending } from "./promise.ts";
import { type Promise, rejected, subscribe, toPromise } from "./promise.ts";
import { keepShapes } from "./shapes.ts";

type Body<T> = (...args: unknown[]) => T;

// What a generator returns.
keepShapes(Object.prototype, ["value", "done"]);

/** Takes the place of esbuild's `__async`. */
export function runAsync(self: unknown, args: unknown[] | null, body: Body<Generator>): Promise {
  try {
    return runGenerator(body.apply(self, args as unknown[]));
  } catch (error) {
    return rejected(error);
  }
}

/** build/async-functions.ts has most async functions call this or `runAtOnce` instead. */
export function runGenerator(generator: Generator): Promise {
  try {
    const step = generator.next();
    const value: unknown = step.value;
    if (step.done) {
      const then = (value as MaybePromise)?.then;
      return typeof then === "function" ? follow(pending(), value, then) : fulfilled(value);
    }
    const source = toPromise(value);
    const result = pending();
    subscribe(source, [undefined, current.context, source, result, generator]);
    return result;
  } catch (error) {
    return rejected(error);
  }
}

/** For a function that awaits nothing, whose body needs no generator. */
export function runAtOnce(self: unknown, args: unknown[], body: Body<unknown>): Promise {
  try {
    const value = body.apply(self, args);
    const then = (value as MaybePromise)?.then;
    return typeof then === "function" ? follow(pending(), value, then) : fulfilled(value);
  } catch (error) {
    return rejected(error);
  }
}

export function isFulfilled(promise: MaybePromise): boolean {
  return promise?.__state === FULFILLED;
}

/** After `isReady`, the value that is there, or else what must be awaited. */
export const tested = { value: undefined as unknown };

/** Whether an `await` could go on at once: its value is there, and no other microtask is to run first. */
export function isReady(value: unknown): boolean {
  const awaited = value as MaybePromise;
  if (first === undefined && awaited?.then === OWN_THEN && awaited!.__state === FULFILLED) {
    tested.value = awaited!.__value;
    return true;
  }
  tested.value = awaited;
  return first === undefined && awaited?.then === undefined;
}
