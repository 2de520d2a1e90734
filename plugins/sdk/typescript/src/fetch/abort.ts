// The engine's `AbortSignal.any` and `throwIfAborted` do not work, and its `timeout` uses the engine's timers.

import { startTimer } from "./loop.ts";

let abort: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  onabort: ((event: Event) => void) | null = null;
  #reason: unknown;
  /** The signals that `any` made of this one. */
  #followers: Set<AbortSignal> | undefined;
  #sources: AbortSignal[] | undefined;

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.aborted) return;
      signal.#reason = reason;
      for (const source of signal.#sources ?? []) source.#followers?.delete(signal);
      const event = new Event("abort");
      signal.dispatchEvent(event);
      signal.onabort?.(event);
      for (const follower of signal.#followers ?? []) abort(follower, reason);
    };
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    abort(signal, reason);
    return signal;
  }

  static timeout(delayMs: number): AbortSignal {
    if (!(delayMs >= 0 && delayMs < 2 ** 32)) throw new RangeError(`${delayMs} is not a delay in milliseconds`);
    const signal = new AbortSignal();
    const expire = (): void => {
      abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    };
    startTimer(expire, Math.ceil(delayMs));
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const sources = [...signals];
    const aborted = sources.find((source) => source.aborted);
    if (aborted) return AbortSignal.abort(aborted.reason);
    const signal = new AbortSignal();
    signal.#sources = sources;
    for (const source of sources) (source.#followers ??= new Set()).add(signal);
    return signal;
  }

  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): unknown {
    return this.#reason;
  }

  get [Symbol.toStringTag](): string {
    return "AbortSignal";
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.#reason;
  }
}

export class AbortController {
  readonly #signal = new AbortSignal();

  get signal(): AbortSignal {
    return this.#signal;
  }

  get [Symbol.toStringTag](): string {
    return "AbortController";
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}
