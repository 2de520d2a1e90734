// Event, EventTarget and AbortSignal.

import { failures } from "../engine/jobs.ts";
import { now, timers } from "../engine/timers.ts";

type Listener = ((event: Event) => void) | { handleEvent(event: Event): void };

export class Event {
  readonly type: string;
  readonly bubbles: boolean;
  readonly cancelable: boolean;
  readonly timeStamp = now();
  target: EventTarget | null = null;
  currentTarget: EventTarget | null = null;
  defaultPrevented = false;
  cancelBubble = false;

  constructor(type: string, options?: { bubbles?: boolean; cancelable?: boolean }) {
    this.type = type;
    this.bubbles = Boolean(options?.bubbles);
    this.cancelable = Boolean(options?.cancelable);
  }

  preventDefault(): void {
    this.defaultPrevented = this.cancelable;
  }

  /** There is no tree through which an event could propagate. */
  stopPropagation(): void {}

  stopImmediatePropagation(): void {
    this.cancelBubble = true;
  }
}

export class CustomEvent extends Event {
  readonly detail: unknown;

  constructor(type: string, options?: { detail?: unknown; cancelable?: boolean }) {
    super(type, options);
    this.detail = options?.detail ?? null;
  }
}

export class MessageEvent extends Event {
  readonly data: unknown;
  readonly origin: string;
  readonly lastEventId: string;

  constructor(type: string, options?: { data?: unknown; origin?: string; lastEventId?: string }) {
    super(type);
    this.data = options?.data ?? null;
    this.origin = options?.origin ?? "";
    this.lastEventId = options?.lastEventId ?? "";
  }
}

// The SDKs make a signal for each call. So the classes below have no fields, which cost the interpreter a call.

/** For each target and type its listeners, and whether each is for one event only. */
const listenersOf = new WeakMap<EventTarget, Map<string, Map<Listener, boolean>>>();

export class EventTarget {
  addEventListener(type: string, listener: Listener | null, options?: { once?: boolean; signal?: AbortSignal }): void {
    if (!listener || options?.signal?.aborted) return;
    const byType = listenersOf.get(this) ?? new Map<string, Map<Listener, boolean>>();
    const listeners = byType.get(type) ?? new Map<Listener, boolean>();
    listenersOf.set(this, byType.set(type, listeners.set(listener, Boolean(options?.once))));
    options?.signal?.addEventListener("abort", () => listeners.delete(listener));
  }

  removeEventListener(type: string, listener: Listener): void {
    listenersOf.get(this)?.get(type)?.delete(listener);
  }

  dispatchEvent(event: Event): boolean {
    Reflect.set(event, "target", this);
    Reflect.set(event, "currentTarget", this);
    const listeners = listenersOf.get(this)?.get(event.type);
    for (const [listener, once] of [...(listeners ?? [])]) {
      if (event.cancelBubble || !listeners?.has(listener)) continue;
      if (once) listeners.delete(listener);
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener.handleEvent(event);
      } catch (error) {
        failures.onUncaught(error);
      }
    }
    return !event.defaultPrevented;
  }
}

export class AbortSignal extends EventTarget {
  declare aborted: boolean;
  declare reason: unknown;
  declare onabort: ((event: Event) => void) | null;

  static {
    Object.assign(this.prototype, { aborted: false, reason: undefined, onabort: null });
  }

  get [Symbol.toStringTag](): string {
    return "AbortSignal";
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    abort(signal, reason);
    return signal;
  }

  static timeout(milliseconds: number): AbortSignal {
    const signal = new AbortSignal();
    const expire = (): void => {
      abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    };
    timers.setTimeout(expire, milliseconds).unref();
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of signals) {
      if (source.aborted) abort(signal, source.reason);
      source.addEventListener("abort", () => abort(signal, source.reason), { signal });
    }
    return signal;
  }
}

function abort(signal: AbortSignal, reason: unknown): void {
  if (signal.aborted) return;
  signal.aborted = true;
  signal.reason = reason === undefined ? new DOMException("This operation was aborted", "AbortError") : reason;
  const event = new Event("abort");
  event.target = signal;
  signal.onabort?.(event);
  signal.dispatchEvent(event);
}

export class AbortController {
  declare readonly signal: AbortSignal;

  constructor() {
    this.signal = Object.create(AbortSignal.prototype) as AbortSignal;
  }

  abort(reason?: unknown): void {
    abort(this.signal, reason);
  }
}
