import { timers } from "../engine/timers.ts";
import { abortError } from "./events.ts";

interface Options {
  signal?: AbortSignal;
  ref?: boolean;
}

function setTimeout(delay?: number, value?: unknown, { signal, ref = true }: Options = {}): Promise<unknown> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const onAbort = (): void => {
      timer.close();
      reject(abortError(signal!));
    };
    const timer = timers.setTimeout(() => {
      signal?.removeEventListener("abort", onAbort);
      resolve(value);
    }, delay);
    if (!ref) timer.unref();
    signal?.addEventListener("abort", onAbort);
  });
}

function setImmediate(value?: unknown): Promise<unknown> {
  return new Promise((resolve) => timers.setImmediate(resolve, value));
}

async function* setInterval(delay?: number, value?: unknown, options?: Options): AsyncGenerator {
  for (;;) yield await setTimeout(delay, value, options);
}

const scheduler = {
  wait: (delay: number, options?: Options) => setTimeout(delay, undefined, options),
  yield: setImmediate,
};

Object.assign(timers.setTimeout, { [Symbol.for("nodejs.util.promisify.custom")]: setTimeout });
Object.assign(timers.setImmediate, { [Symbol.for("nodejs.util.promisify.custom")]: setImmediate });

export default { ...timers, promises: { setTimeout, setImmediate, setInterval, scheduler } };
