// EventEmitter is the `events` package's, with the functions that Node has added since.

import type { EventEmitter as Emitter } from "node:events";

import library from "events/events.js";

export function abortError(signal: AbortSignal): Error {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { name: "AbortError", code: "ABORT_ERR" });
}

function addAbortListener(signal: AbortSignal, listener: () => void): Disposable {
  if (signal.aborted) queueMicrotask(listener);
  else signal.addEventListener("abort", listener, { once: true });
  return { [Symbol.dispose]: () => signal.removeEventListener("abort", listener) };
}

const waitFor = library.once.bind(library);

function once(emitter: Emitter, name: string, { signal }: { signal?: AbortSignal } = {}): Promise<unknown[]> {
  if (!signal) return waitFor(emitter, name);
  return new Promise((resolve, reject) => {
    const listening = addAbortListener(signal, () => reject(abortError(signal)));
    void waitFor(emitter, name)
      .then(resolve, reject)
      .finally(() => listening[Symbol.dispose]());
  });
}

function on(emitter: Emitter, name: string, options: { signal?: AbortSignal; close?: string[] } = {}): unknown {
  const { signal, close = [] } = options;
  const listeners: [string, (...args: unknown[]) => void][] = [];
  const stop = (): void => listeners.forEach(([event, listener]) => emitter.off(event, listener));
  const start = (queue: ReadableStreamDefaultController): void => {
    const fail = (error: unknown): void => {
      stop();
      queue.error(error);
    };
    const end = (): void => {
      stop();
      queue.close();
    };
    listeners.push([name, (...args) => queue.enqueue(args)], ["error", fail]);
    for (const event of close) listeners.push([event, end]);
    for (const [event, listener] of listeners) emitter.on(event, listener);
    if (signal) addAbortListener(signal, () => fail(abortError(signal)));
  };
  return new ReadableStream({ start, cancel: stop }).values();
}

export default Object.assign(library, {
  addAbortListener,
  once,
  on,
  errorMonitor: Symbol("events.errorMonitor"),
  captureRejectionSymbol: Symbol.for("nodejs.rejection"),
  getEventListeners: (emitter: Partial<Emitter>, name: string) => emitter.listeners?.(name) ?? [],
  // An EventTarget has no limit here.
  getMaxListeners: (emitter: Partial<Emitter>) => emitter.getMaxListeners?.() ?? 0,
  setMaxListeners(limit: number, ...emitters: Partial<Emitter>[]): void {
    if (emitters.length === 0) library.defaultMaxListeners = limit;
    for (const emitter of emitters) emitter.setMaxListeners?.(limit);
  },
});
