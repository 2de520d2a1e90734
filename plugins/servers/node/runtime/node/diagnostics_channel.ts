// Channels on which libraries announce what they do. The runtime itself announces nothing.

import type { Callback } from "../engine/jobs.ts";

type Name = string | symbol;
type Store = { run(value: unknown, work: () => unknown): unknown };
type Context = { result?: unknown; error?: unknown };

class Channel {
  readonly name: Name;
  readonly #subscribers = new Set<Callback>();
  readonly #stores = new Map<Store, Callback>();

  constructor(name: Name) {
    this.name = name;
  }

  get hasSubscribers(): boolean {
    return this.#subscribers.size + this.#stores.size > 0;
  }

  subscribe(subscriber: Callback): void {
    this.#subscribers.add(subscriber);
  }

  unsubscribe(subscriber: Callback): boolean {
    return this.#subscribers.delete(subscriber);
  }

  bindStore(store: Store, transform: Callback = (message) => message): void {
    this.#stores.set(store, transform);
  }

  unbindStore(store: Store): boolean {
    return this.#stores.delete(store);
  }

  publish(message: unknown): void {
    for (const subscriber of this.#subscribers) subscriber(message, this.name);
  }

  runStores(message: unknown, work: Callback, self?: unknown, ...args: unknown[]): unknown {
    let run = (): unknown => {
      this.publish(message);
      return work.apply(self, args);
    };
    for (const [store, transform] of this.#stores) {
      const inner = run;
      run = () => store.run(transform(message), inner);
    }
    return run();
  }
}

const channels = new Map<Name, Channel>();

function channel(name: Name): Channel {
  if (!channels.has(name)) channels.set(name, new Channel(name));
  return channels.get(name)!;
}

const EVENTS = ["start", "end", "asyncStart", "asyncEnd", "error"] as const;

type Events<T> = Record<(typeof EVENTS)[number], T>;

function tracingChannel(name: string | Events<Channel>): object {
  const named = (event: string): [string, Channel] => [event, channel(`tracing:${name as string}:${event}`)];
  const events = typeof name === "string" ? (Object.fromEntries(EVENTS.map(named)) as Events<Channel>) : name;
  const isWatched = (): boolean => EVENTS.some((event) => events[event].hasSubscribers);

  const fail = (context: Context, error: unknown): void => events.error.publish(Object.assign(context, { error }));
  const finish = (context: Context): void => {
    events.asyncStart.publish(context);
    events.asyncEnd.publish(context);
  };

  function traceSync(work: Callback, context: Context = {}, self?: unknown, ...args: unknown[]): unknown {
    if (!isWatched()) return work.apply(self, args);
    return events.start.runStores(context, () => {
      try {
        return (context.result = work.apply(self, args));
      } catch (error) {
        fail(context, error);
        throw error;
      } finally {
        events.end.publish(context);
      }
    });
  }

  function tracePromise(work: Callback, context: Context = {}, self?: unknown, ...args: unknown[]): unknown {
    if (!isWatched()) return work.apply(self, args);
    const onRejected = (error: unknown): never => {
      fail(context, error);
      throw error;
    };
    return Promise.resolve(traceSync(work, context, self, ...args))
      .then((result) => (context.result = result), onRejected)
      .finally(() => finish(context));
  }

  function traceCallback(work: Callback, position = -1, context: Context = {}, self?: unknown, ...args: unknown[]) {
    const done = args.at(position) as Callback;
    const traced: Callback = (...outcome) => {
      if (outcome[0]) fail(context, outcome[0]);
      else context.result = outcome[1];
      finish(context);
      return done(...outcome);
    };
    return traceSync(work, context, self, ...args.with(position, traced));
  }

  return {
    ...events,
    get hasSubscribers(): boolean {
      return isWatched();
    },
    subscribe: (on: Partial<Events<Callback>>) =>
      EVENTS.forEach((event) => on[event] && events[event].subscribe(on[event])),
    unsubscribe: (on: Partial<Events<Callback>>) =>
      EVENTS.every((event) => !on[event] || events[event].unsubscribe(on[event])),
    traceSync,
    tracePromise,
    traceCallback,
  };
}

export default {
  Channel,
  channel,
  tracingChannel,
  hasSubscribers: (name: Name) => channel(name).hasSubscribers,
  subscribe: (name: Name, subscriber: Callback) => channel(name).subscribe(subscriber),
  unsubscribe: (name: Name, subscriber: Callback) => channel(name).unsubscribe(subscriber),
};
