// The SDKs pass each request down a chain of five promises, which no other code sees. build/adapt/ begins that chain
// with `startChain`, which only notes its steps. They then run in one microtask, for as long as none has to wait.

import { isReady, tested } from "../engine/async.ts";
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

  /** Unlike a promise's, it passes on its handler's value. It is the SDKs' last step, so nothing takes that. */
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
  const count = handlers.length;
  let value: unknown;
  let handler: Handler | undefined;
  let i = 0;
  try {
    for (; i < count; i += 2) {
      handler = handlers[i];
      if (handler === undefined) continue;
      if (!isReady(handler(value))) return resume(Promise.resolve(tested.value), handlers, i + 2);
      value = tested.value;
    }
  } catch (error) {
    resume(Promise.reject(error), handlers, i + 2);
  }
}

/** In place of `Promise.resolve()`, where all the steps are added at once. */
export function startChain(): Chain {
  const chain = new Chain();
  later(() => run(chain.handlers));
  return chain;
}
