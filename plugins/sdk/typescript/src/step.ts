// What one step of a call was given, and how it ends early.

import { type JsonObject, millis } from "./json.ts";

export interface Request {
  method: string;
  name: string;
  arguments: string;
  state?: string | undefined;
  responses?: string | undefined;
}

export type Outcome =
  | { tag: "complete"; val: string }
  | { tag: "need-input"; val: { requests: string; state: string | undefined } }
  | { tag: "pending"; val: { state: string | undefined; resumeAfterMs: bigint; message: string | undefined } };

/**
 * A handler is stopped by a promise that never settles, not by an exception, so that its own `catch` cannot
 * swallow the stop.
 */
export class Step {
  state: unknown;
  isOver = false;
  readonly #responses: string | undefined;
  readonly #kept: JsonObject;
  #offered: JsonObject | undefined;
  #wanted: JsonObject | undefined;
  #pause: { afterMs: number; message: string | undefined } | undefined;
  #onStop: (() => void) | undefined;

  constructor({ state, responses }: Request) {
    const earlier = state === undefined ? {} : (JSON.parse(state) as { state?: unknown; answers?: JsonObject });
    this.state = earlier.state;
    this.#kept = earlier.answers ?? {};
    this.#responses = responses;
  }

  ask(key: string, method: string, params: JsonObject): Promise<unknown> {
    // The handler may have acted on a kept answer, so the client cannot replace it.
    if (!Object.hasOwn(this.#kept, key)) {
      if (!Object.hasOwn(this.#answers(), key)) {
        (this.#wanted ??= {})[key] = { method, params };
        return this.#stop();
      }
      this.#kept[key] = this.#answers()[key];
    }
    return Promise.resolve(this.#kept[key]);
  }

  forget(key: string): void {
    Reflect.deleteProperty(this.#kept, key);
    Reflect.deleteProperty(this.#answers(), key);
  }

  pause(afterMs: number, message: string | undefined): Promise<never> {
    this.#pause = { afterMs, message };
    return this.#stop();
  }

  /** Waits until the handler has returned or stopped. */
  async finish(returned: unknown): Promise<Outcome> {
    let result = returned;
    if (returned instanceof Promise && !this.#wanted && !this.#pause) {
      result = await new Promise((resolve, reject) => {
        this.#onStop = () => resolve(undefined);
        returned.then(resolve, reject);
      });
    }
    if (this.#wanted) {
      return { tag: "need-input", val: { requests: JSON.stringify(this.#wanted), state: this.#carried() } };
    }
    if (this.#pause) {
      const { afterMs, message } = this.#pause;
      return { tag: "pending", val: { state: this.#carried(), resumeAfterMs: millis(afterMs), message } };
    }
    return { tag: "complete", val: JSON.stringify(result ?? null) };
  }

  #answers(): JsonObject {
    return (this.#offered ??= JSON.parse(this.#responses ?? "{}") as JsonObject);
  }

  #stop(): Promise<never> {
    this.#onStop?.();
    return new Promise(() => undefined);
  }

  #carried(): string | undefined {
    const answers = Object.keys(this.#kept).length > 0 ? this.#kept : undefined;
    return this.state === undefined && !answers ? undefined : JSON.stringify({ state: this.state, answers });
  }
}
