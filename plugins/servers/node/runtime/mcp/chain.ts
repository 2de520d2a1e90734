// The SDKs pass each request down a chain of five promises, which no other code sees. build/adapt/ begins that chain
// with `startChain`, which only notes its steps. They then run in one microtask, for as long as none has to wait.

import { isReady, tested } from "../engine/async.ts";
import { current } from "../engine/context.ts";
import { later } from "../engine/promise.ts";

type Handler = (value?: unknown) => unknown;

/** Takes the place of the second handler in a step of `finally`. */
const FINALLY: Handler = () => {};

class Chain {
  /** Two for each step: the handlers of a value and of an error. */
  declare handlers: (Handler | undefined)[];

  constructor() {
    this.handlers = [];
  }

  then(onFulfilled?: Handler, onRejected?: Handler): this {
    this.handlers.push(onFulfilled, onRejected);
    return this;
  }

  catch(onRejected: Handler): this {
    this.handlers.push(undefined, onRejected);
    return this;
  }

  finally(onFinally: Handler): this {
    this.handlers.push(onFinally, FINALLY);
    return this;
  }
}

/** Leaves the steps from `start` on to real promises. */
function resume(promise: Promise<unknown>, handlers: Chain["handlers"], start: number): void {
  for (let i = start; i < handlers.length; i += 2) {
    promise = handlers[i + 1] === FINALLY ? promise.finally(handlers[i]) : promise.then(handlers[i], handlers[i + 1]);
  }
}

function run(handlers: Chain["handlers"]): void {
  const context = current.context;
  const count = handlers.length;
  let value: unknown;
  let handler: Handler | undefined;
  let i = 0;
  try {
    for (; i < count; i += 2) {
      handler = handlers[i];
      if (typeof handler !== "function") continue;
      // A step after `finally` takes the value from before it.
      if (handlers[i + 1] === FINALLY && i + 2 < count) return resume(Promise.resolve(value), handlers, i);
      value = handler(value);
      current.context = context;
      if (!isReady(value)) return resume(following(value), handlers, i + 2);
      value = tested.value;
    }
  } catch (error) {
    current.context = context;
    resume(Promise.reject(error), handlers, i + 2);
  }
}

/** Like the promise of a `then` whose handler has returned `value`, and unlike `Promise.resolve`, it takes turns. */
function following(value: unknown): Promise<unknown> {
  return new Promise((resolve) => resolve(value));
}

/** In place of `Promise.resolve()`, where all the steps are added at once. */
export function startChain(): Chain {
  const chain = new Chain();
  later(() => run(chain.handlers));
  return chain;
}
