// The queues of promise reactions and of `process.nextTick`.
//
// The engine's own queue cannot be run from inside a synchronous export, and it carries no context for
// AsyncLocalStorage. So the runtime has its own, and its own Promise.

export type Callback = (...args: unknown[]) => unknown;

/** The value of each AsyncLocalStorage. It is never changed in place. */
export type Context = ReadonlyMap<object, unknown> | undefined;

export const current: { context: Context } = { context: undefined };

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

export const queues = { ticks: [] as Job[], microtasks: [] as Job[] };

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

/** Runs both queues until they are empty, in Node's order. */
export function runJobs(): void {
  do {
    while (queues.ticks.length > 0) {
      const jobs = queues.ticks;
      queues.ticks = [];
      for (let i = 0; i < jobs.length; i++) runJob(jobs[i]!);
    }
    while (queues.microtasks.length > 0) {
      const jobs = queues.microtasks;
      queues.microtasks = [];
      for (let i = 0; i < jobs.length; i++) runJob(jobs[i]!);
    }
  } while (queues.ticks.length > 0);
  current.context = undefined;
}

export function nextTick(callback: Callback, ...args: unknown[]): void {
  queues.ticks.push(new Call(callback, args));
}

export function queueMicrotask(callback: Callback): void {
  queues.microtasks.push(new Call(callback, []));
}

export function runInContext<T>(context: Context, work: () => T): T {
  const outer = current.context;
  current.context = context;
  try {
    return work();
  } finally {
    current.context = outer;
  }
}
