import { current, runInContext } from "../engine/context.ts";
import type { Callback } from "../engine/jobs.ts";

class AsyncResource {
  readonly #context = current.context;

  static bind(callback: Callback, _type?: string, self?: unknown): Callback {
    return new AsyncResource().bind(callback, self);
  }

  runInAsyncScope(callback: Callback, self?: unknown, ...args: unknown[]): unknown {
    return runInContext(this.#context, () => callback.apply(self, args));
  }

  bind(callback: Callback, self?: unknown): Callback {
    const context = this.#context;
    return function (this: unknown, ...args) {
      return runInContext(context, () => callback.apply(self ?? this, args));
    };
  }

  emitDestroy(): this {
    return this;
  }
}

class AsyncLocalStorage {
  static bind(callback: Callback): Callback {
    return AsyncResource.bind(callback);
  }

  static snapshot(): Callback {
    return AsyncResource.bind((callback, ...args) => (callback as Callback)(...args));
  }

  getStore(): unknown {
    return current.context?.get(this);
  }

  run(store: unknown, callback: Callback, ...args: unknown[]): unknown {
    return runInContext(new Map(current.context).set(this, store), () => callback(...args));
  }

  exit(callback: Callback, ...args: unknown[]): unknown {
    return this.run(undefined, callback, ...args);
  }

  enterWith(store: unknown): void {
    current.context = new Map(current.context).set(this, store);
  }

  disable(): void {
    this.enterWith(undefined);
  }
}

export default { AsyncLocalStorage, AsyncResource };
