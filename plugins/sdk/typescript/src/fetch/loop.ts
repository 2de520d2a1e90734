// The event loop: timers, and the news of HTTP requests.
//
// The engine's own loop cannot wait for berth:runtime/http, and the host's `wait` knows nothing of the engine's
// timers. So all timers are kept here. One engine timer starts each turn, once the microtasks have run.

import { type Event, wait } from "berth:runtime/http@1.0.0";

export interface Timer {
  readonly callback: () => void;
  /** As `Date.now()`. */
  readonly due: number;
}

/** Gets the events of one request. */
export interface Receiver {
  /** Whether anything waits for its next event. If none does, the data is left with the host. */
  readonly isAwaited: boolean;
  receive(event: Event): void;
}

const engineSetTimeout = setTimeout;
const engineClearTimeout = clearTimeout;

/** The unfinished requests, by id. */
export const receivers = new Map<number, Receiver>();

/** In the order in which they run. */
const timers: Timer[] = [];
let nextTurn: { id: ReturnType<typeof setTimeout>; isAtOnce: boolean } | undefined;
let isTurning = false;
let report = (error: unknown): void => console.error(error);

/** Replaces the logging of what a timer's callback throws. */
export function onUncaught(handler: (error: unknown) => void): void {
  report = handler;
}

export function startTimer(callback: () => void, delayMs: number): Timer {
  const timer = { callback, due: Date.now() + delayMs };
  let low = 0;
  let high = timers.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((timers[middle] as Timer).due <= timer.due) low = middle + 1;
    else high = middle;
  }
  timers.splice(low, 0, timer);
  wake();
  return timer;
}

export function stopTimer(timer: Timer): void {
  const index = timers.indexOf(timer);
  if (index >= 0) timers.splice(index, 1);
}

/** Has the loop look again at what there is to wait for. */
export function wake(): void {
  if (!isTurning && !nextTurn?.isAtOnce) scheduleTurn(0);
}

function scheduleTurn(delayMs: number): void {
  if (nextTurn) engineClearTimeout(nextTurn.id);
  try {
    nextTurn = { id: engineSetTimeout(turn, delayMs), isAtOnce: delayMs === 0 };
  } catch {
    // The engine has no timers at build time. Those that top-level code sets wait for a call that uses the loop.
    nextTurn = undefined;
  }
}

/** Runs one timer at most, so that the microtasks of each run before the next. */
function turn(): void {
  nextTurn = undefined;
  const first = timers[0];
  const delayMs = first && Math.max(0, first.due - Date.now());
  const needsNews = isAnyAwaited();
  if (!needsNews && delayMs !== 0) {
    if (delayMs !== undefined) scheduleTurn(delayMs);
    return;
  }
  isTurning = true;
  try {
    if (needsNews) for (const event of wait(delayMs)) receivers.get(event.id)?.receive(event);
    if (delayMs === 0) timers.shift()?.callback();
  } catch (error) {
    report(error);
  } finally {
    isTurning = false;
  }
  if (timers.length > 0 || receivers.size > 0) wake();
}

function isAnyAwaited(): boolean {
  for (const receiver of receivers.values()) if (receiver.isAwaited) return true;
  return false;
}
