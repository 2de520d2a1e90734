import * as hooks from "unenv/node/perf_hooks";

import { touchOutside } from "../engine/snapshot.ts";
import { now } from "../engine/timers.ts";

const { Performance, PerformanceEntry, PerformanceMark, PerformanceMeasure } = hooks;

/** Monitoring libraries observe the collector and the network, of which the engine tells nothing. */
class PerformanceObserver {
  static supportedEntryTypes = [];

  observe(): void {}

  disconnect(): void {}
}

export const performance = Object.assign(new Performance(), {
  timeOrigin: 0,
  now(): number {
    touchOutside();
    return now();
  },
});

export default { performance, Performance, PerformanceEntry, PerformanceMark, PerformanceMeasure, PerformanceObserver };
