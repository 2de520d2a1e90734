// `setTimeout` and its relatives, on the loop that also waits for HTTP.

import { startTimer, stopTimer, type Timer } from "./loop.ts";

type Callback = (...args: unknown[]) => void;

const MAX_DELAY_MS = 2 ** 31 - 1;

const running = new Map<number, Timer>();
let lastId = 0;

export function setTimeout(callback: Callback, delay?: unknown, ...args: unknown[]): number {
  const id = newId(callback);
  const run = (): void => {
    running.delete(id);
    callback(...args);
  };
  running.set(id, startTimer(run, milliseconds(delay)));
  return id;
}

export function setInterval(callback: Callback, delay?: unknown, ...args: unknown[]): number {
  const id = newId(callback);
  const periodMs = Math.max(1, milliseconds(delay));
  const run = (): void => {
    running.set(id, startTimer(run, periodMs));
    callback(...args);
  };
  running.set(id, startTimer(run, periodMs));
  return id;
}

export function clearTimeout(id: unknown): void {
  const timer = running.get(Number(id));
  if (!timer) return;
  running.delete(Number(id));
  stopTimer(timer);
}

function newId(callback: unknown): number {
  if (typeof callback !== "function") throw new TypeError("a timer's callback must be a function");
  lastId += 1;
  return lastId;
}

function milliseconds(delay: unknown): number {
  const number = Number(delay);
  return number > 0 && number <= MAX_DELAY_MS ? Math.ceil(number) : 0;
}
