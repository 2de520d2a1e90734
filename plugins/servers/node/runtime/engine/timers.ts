// setTimeout, setInterval and setImmediate.

import { Call, type Callback, runJob, runJobs } from "./jobs.ts";
import { touchOutside } from "./snapshot.ts";

const engineClock = performance.now.bind(performance);
let origin = 0;

/** Milliseconds since the server started. */
export function now(): number {
  return origin === 0 ? 0 : engineClock() - origin;
}

export function startClock(): void {
  origin = engineClock();
}

/** Timers with the same delay come due in the order in which they were set, so no list needs sorting. */
const lists = new Map<number, Set<Timeout>>();
/** Timers that were turned into numbers, which `clearTimeout` also takes. */
const numbered = new Map<number, Timeout>();
let lastNumber = 0;
/** No timer is due before this. It spares most calls a search. */
let quietUntil = Infinity;
const immediates = new Set<Immediate>();

class Handle extends Call {
  isReferenced = true;

  ref(): this {
    this.isReferenced = true;
    return this;
  }

  unref(): this {
    this.isReferenced = false;
    return this;
  }

  hasRef(): boolean {
    return this.isReferenced;
  }
}

class Immediate extends Handle {}

export class Timeout extends Handle {
  delay: number;
  repeats: boolean;
  due = 0;
  number = 0;
  isCleared = false;

  constructor(callback: Callback, delay: unknown, args: unknown[], repeats: boolean) {
    super(callback, args);
    touchOutside();
    const milliseconds = Math.trunc(Number(delay));
    this.delay = milliseconds >= 1 && milliseconds < 2 ** 31 ? milliseconds : 1;
    this.repeats = repeats;
    this.refresh();
  }

  refresh(): this {
    if (this.isCleared) return this;
    this.due = now() + this.delay;
    quietUntil = Math.min(quietUntil, this.due);
    const list = lists.get(this.delay) ?? new Set();
    list.delete(this);
    lists.set(this.delay, list.add(this));
    return this;
  }

  close(): this {
    this.isCleared = true;
    remove(this);
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  [Symbol.toPrimitive](): number {
    this.number ||= ++lastNumber;
    if (lists.get(this.delay)?.has(this)) numbered.set(this.number, this);
    return this.number;
  }
}

function remove(timer: Timeout): void {
  const list = lists.get(timer.delay);
  if (list?.delete(timer) && list.size === 0) lists.delete(timer.delay);
  numbered.delete(timer.number);
}

export function earliestTimer(): Timeout | undefined {
  let earliest: Timeout | undefined;
  for (const list of lists.values()) {
    const first = list.values().next().value!;
    if (!earliest || first.due < earliest.due) earliest = first;
  }
  return earliest;
}

export function hasReferencedTimer(): boolean {
  return lists.values().some((list) => list.values().some((timer) => timer.isReferenced));
}

export function runDueTimers(): void {
  if (lists.size === 0) return;
  const time = now();
  if (time < quietUntil) return;
  for (let timer = earliestTimer(); timer && timer.due <= time; timer = earliestTimer()) {
    if (timer.repeats) timer.refresh();
    else remove(timer);
    runJob(timer);
    runJobs();
  }
  quietUntil = earliestTimer()?.due ?? Infinity;
}

export function hasImmediates(): boolean {
  return immediates.size > 0;
}

export function runImmediates(): void {
  if (immediates.size === 0) return;
  for (const immediate of [...immediates]) {
    if (!immediates.delete(immediate)) continue;
    runJob(immediate);
    runJobs();
  }
}

function clearTimeout(timer: unknown): void {
  if (timer instanceof Timeout) timer.close();
  else if (typeof timer === "number" || typeof timer === "string") numbered.get(Number(timer))?.close();
}

export const timers = {
  setTimeout: (callback: Callback, delay?: unknown, ...args: unknown[]) => new Timeout(callback, delay, args, false),
  setInterval: (callback: Callback, delay?: unknown, ...args: unknown[]) => new Timeout(callback, delay, args, true),
  setImmediate: (callback: Callback, ...args: unknown[]): Immediate => {
    touchOutside();
    const immediate = new Immediate(callback, args);
    immediates.add(immediate);
    return immediate;
  },
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate: (immediate: unknown): void => void immediates.delete(immediate as Immediate),
};
