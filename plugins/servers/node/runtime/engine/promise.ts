// Promise, and the queue of its reactions.
//
// The engine's own queue cannot be run from inside a synchronous export, and it carries no context for
// AsyncLocalStorage. So the runtime has its own, and its own Promise.
//
// Servers make dozens of promises in a call. So this file is written for an interpreter: it makes few calls,
// and keeps a reaction in an array, which costs a fifth of an object with as many members.

import { type Context, current } from "./context.ts";
import { keepShapes } from "./shapes.ts";

type Handler = (value: unknown) => unknown;
type Executor = (resolve: Handler, reject: Handler) => void;
export type MaybePromise = Partial<Promise> | undefined;

/** What waits for `source`: an async function, or the handlers of a `then`. Their outcome goes to `result`. */
type Reaction = [
  link: Reaction | undefined,
  context: Context,
  source: Promise,
  result: Promise,
  generator: Generator | undefined,
  onFulfilled?: Handler,
  onRejected?: Handler,
];

const LINK = 0;
const CONTEXT = 1;
const SOURCE = 2;
const RESULT = 3;
const GENERATOR = 4;

// A settled promise's state is also the index of its handler in a reaction.
const PENDING = 0;
export const FULFILLED = 5;
const REJECTED = 6;

type State = typeof PENDING | typeof FULFILLED | typeof REJECTED;

/** Rejected promises to which nothing has reacted yet. */
export const unhandled = new Set<Promise>();

/** The ends of the queue. */
export let first: Reaction | undefined;
let last: Reaction | undefined;

export class Promise {
  declare __state: State;
  /** Until the promise is settled, this is the last reaction that waits for it, which links to the one before. */
  declare __value: unknown;

  constructor(executor: Executor) {
    if (typeof executor !== "function") throw new TypeError("Promise resolver is not a function");
    this.__value = undefined;
    this.__state = PENDING;
    execute(this, executor);
  }

  then(onFulfilled?: Handler, onRejected?: Handler): Promise {
    const result = this.constructor === Promise ? pending() : derive(this);
    subscribe(this, [undefined, current.context, this, result, undefined, onFulfilled, onRejected]);
    return result;
  }

  catch(onRejected?: Handler): Promise {
    return this.then(undefined, onRejected);
  }

  finally(onFinally?: () => unknown): Promise {
    if (typeof onFinally !== "function") return this.then();
    return this.then(
      (value) => toPromise(onFinally()).then(() => value),
      (reason) => toPromise(onFinally()).then(() => raise(reason)),
    );
  }

  static get [Symbol.species](): unknown {
    return this;
  }

  static resolve(value?: unknown): Promise {
    return this === Promise ? toPromise(value) : new this((resolve) => resolve(value));
  }

  static reject(reason?: unknown): Promise {
    return new this((_, reject) => reject(reason));
  }
}

const { prototype } = Promise;
const { create } = Object;
export const OWN_THEN: unknown = Reflect.get(prototype, "then");

Object.defineProperty(prototype, Symbol.toStringTag, { value: "Promise", configurable: true });
keepShapes(prototype, ["__value", "__state"]);

// The engine's combinators work on any class with a constructor, `resolve` and `then`.
for (const name of ["all", "allSettled", "any", "race", "try", "withResolvers"]) {
  Object.defineProperty(Promise, name, Object.getOwnPropertyDescriptor(globalThis.Promise, name)!);
}

export function pending(): Promise {
  const promise = create(prototype) as Promise;
  promise.__value = undefined;
  promise.__state = PENDING;
  return promise;
}

export function fulfilled(value: unknown): Promise {
  const promise = create(prototype) as Promise;
  promise.__value = value;
  promise.__state = FULFILLED;
  return promise;
}

function raise(reason: unknown): never {
  throw reason;
}

/** The promise that `then` returns for a subclass. */
function derive(promise: Promise): Promise {
  const species = (promise.constructor as typeof Promise | undefined)?.[Symbol.species] ?? Promise;
  return new (species as typeof Promise)(() => {});
}

function execute(promise: Promise, executor: Executor): void {
  let isResolved = false;
  const onRejected = (reason: unknown): void => {
    if (isResolved) return;
    isResolved = true;
    settle(promise, REJECTED, reason);
  };
  const onFulfilled = (value: unknown): void => {
    if (isResolved) return;
    isResolved = true;
    try {
      const then = (value as MaybePromise)?.then;
      if (typeof then === "function") follow(promise, value, then);
      else settle(promise, FULFILLED, value);
    } catch (error) {
      settle(promise, REJECTED, error);
    }
  };
  try {
    executor(onFulfilled, onRejected);
  } catch (error) {
    onRejected(error);
  }
}

function settle(promise: Promise, state: State, value: unknown): void {
  // A subclass's constructor may have settled the promise that `then` made with it.
  const latest = promise.__state ? undefined : (promise.__value as Reaction | undefined);
  promise.__state = state;
  promise.__value = value;
  if (latest === undefined) {
    if (state === REJECTED) unhandled.add(promise);
    return;
  }
  const earliest = latest[LINK] === undefined ? latest : reverse(latest);
  if (first === undefined) first = earliest;
  else last![LINK] = earliest;
  last = latest;
}

/** Turns the links round, and returns the reaction that was last. */
function reverse(head: Reaction): Reaction {
  let reversed: Reaction | undefined;
  for (let reaction: Reaction | undefined = head; reaction !== undefined; ) {
    const next: Reaction | undefined = reaction[LINK];
    reaction[LINK] = reversed;
    reversed = reaction;
    reaction = next;
  }
  return reversed!;
}

/** Has `promise` end as `value` will, which has the method `then`. */
export function follow(promise: Promise, value: unknown, then: Promise["then"]): Promise {
  if (value === promise) {
    settle(promise, REJECTED, new TypeError("Chaining cycle detected for promise #<Promise>"));
  } else if (then === OWN_THEN && value instanceof Promise) {
    later(() => subscribe(value, [undefined, undefined, value, promise, undefined, undefined, undefined]));
  } else {
    later(() => execute(promise, (resolve, reject) => void then.call(value, resolve, reject)));
  }
  return promise;
}

/** The reaction must have no link. */
export function subscribe(promise: Promise, reaction: Reaction): void {
  if (!promise.__state) {
    reaction[LINK] = promise.__value as Reaction | undefined;
    promise.__value = reaction;
    return;
  }
  if (promise.__state === REJECTED) unhandled.delete(promise);
  if (first === undefined) first = reaction;
  else last![LINK] = reaction;
  last = reaction;
}

export function rejected(reason: unknown): Promise {
  const promise = pending();
  settle(promise, REJECTED, reason);
  return promise;
}

export function toPromise(value: unknown): Promise {
  try {
    if (value instanceof Promise && value.constructor === Promise) return value;
    const then = (value as MaybePromise)?.then;
    return typeof then === "function" ? follow(pending(), value, then) : fulfilled(value);
  } catch (error) {
    return rejected(error);
  }
}

/** The source and the result of each microtask that has no promise. */
const DONE = fulfilled(undefined);
const UNUSED = fulfilled(undefined);

/** Queues a microtask. */
export function later(run: () => void): void {
  subscribe(DONE, [undefined, current.context, DONE, UNUSED, undefined, run]);
}

/** Runs the queue until it is empty. A variable that is declared inside a loop costs each turn more. */
export function runReactions(): void {
  let reaction: Reaction;
  let source: Promise;
  let generator: Generator | undefined;
  let handler: unknown;
  let step: IteratorResult<unknown>;
  let value: unknown;
  let then: unknown;
  while (first !== undefined) {
    reaction = first;
    first = reaction[LINK];
    current.context = reaction[CONTEXT];
    source = reaction[SOURCE];
    generator = reaction[GENERATOR];
    try {
      if (generator === undefined) {
        handler = reaction[source.__state];
        if (typeof handler !== "function") {
          settle(reaction[RESULT], source.__state, source.__value);
          continue;
        }
        value = (handler as Handler)(source.__value);
      } else {
        step = source.__state === FULFILLED ? generator.next(source.__value) : generator.throw(source.__value);
        if (!step.done) {
          source = toPromise(step.value);
          subscribe(source, [undefined, current.context, source, reaction[RESULT], generator]);
          continue;
        }
        value = step.value;
      }
      then = (value as MaybePromise)?.then;
      if (typeof then === "function") follow(reaction[RESULT], value, then as Promise["then"]);
      else settle(reaction[RESULT], FULFILLED, value);
    } catch (error) {
      settle(reaction[RESULT], REJECTED, error);
    }
  }
  last = undefined;
}

/** Empties the queue, and tells whether there was anything in it. */
export function discardReactions(): boolean {
  const hadReactions = first !== undefined;
  first = undefined;
  return hadReactions;
}
