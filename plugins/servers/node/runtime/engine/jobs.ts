// Callbacks that the event loop runs, and the queue of `process.nextTick`.

import { type Context, current } from "./context.ts";
import { discardReactions, later, runReactions } from "./promise.ts";

export type Callback = (...args: unknown[]) => unknown;

export interface Job {
  context: Context;
  run(): void;
}

export class Call implements Job {
  context = current.context;
  callback: Callback;
  args: unknown[];

  constructor(callback: Callback, args: unknown[]) {
    if (typeof callback !== "function") throw new TypeError('The "callback" argument must be of type function');
    this.callback = callback;
    this.args = args;
  }

  run(): void {
    this.callback(...this.args);
  }
}

let ticks: Job[] = [];

/** The process replaces this. */
export const failures = {
  onUncaught(error: unknown): void {
    throw error;
  },
};

export function runJob(job: Job): void {
  current.context = job.context;
  try {
    job.run();
  } catch (error) {
    failures.onUncaught(error);
  }
}

/** Runs the ticks and the promises' reactions until none is left, in Node's order. */
export function runJobs(): void {
  do {
    while (ticks.length > 0) {
      const jobs = ticks;
      ticks = [];
      for (let i = 0; i < jobs.length; i++) runJob(jobs[i]!);
    }
    runReactions();
  } while (ticks.length > 0);
  current.context = undefined;
}

/** Empties both queues, and tells whether there was anything in them. */
export function discardJobs(): boolean {
  const hadTicks = ticks.length > 0;
  ticks = [];
  return discardReactions() || hadTicks;
}

export function nextTick(callback: Callback, ...args: unknown[]): void {
  ticks.push(new Call(callback, args));
}

export function queueMicrotask(callback: Callback): void {
  const job = new Call(callback, []);
  later(() => runJob(job));
}
