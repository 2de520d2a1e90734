// The callback and promise forms of a function that does its work at once.

import { type Callback, nextTick } from "../engine/jobs.ts";

type Work = (...args: never[]) => unknown;

export function withCallback(work: Work): Callback {
  return (...args) => {
    const done = args.pop() as Callback;
    try {
      nextTick(done, null, work(...(args as never[])));
    } catch (error) {
      nextTick(done, error);
    }
  };
}

export function withPromise(work: Work): (...args: unknown[]) => Promise<unknown> {
  return (...args) => new Promise((resolve) => resolve(work(...(args as never[]))));
}

export function mapValues<T, U>(object: Record<string, T>, change: (value: T) => U): Record<string, U> {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
}
