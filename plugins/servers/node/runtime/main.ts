// The guest of the world berth:runtime/server. The build calls `prepare`, and keeps a snapshot of the memory.

import "./globals.ts";

import environment from "berth:runtime/environment@1.0.0";

import { isFulfilled, isReady, tested } from "./engine/async.ts";
import { failures, runJob } from "./engine/jobs.ts";
import { forgetRecentLog, positions, recentLog } from "./engine/log.ts";
import { defineCommonJsModule, defineEsModule, modules } from "./engine/modules.ts";
import { TABLE_FILE } from "./engine/positions.ts";
import { unhandled } from "./engine/promise.ts";
import { seedRandom } from "./engine/random.ts";
import { hasRequests } from "./engine/requests.ts";
import { finishSnapshot, nextAttempt, snapshot, touchOutside } from "./engine/snapshot.ts";
import { stopped } from "./engine/stop.ts";
import { hasImmediates, hasReferencedTimer, startClock } from "./engine/timers.ts";
import { unavailablePackage } from "./engine/unavailable.ts";
import { runUntil } from "./loop.ts";
import { startChain } from "./mcp/chain.ts";
import { HttpConnection } from "./mcp/http.ts";
import { noteReader, skipDecoding } from "./mcp/lines.ts";
import * as plain from "./mcp/plain.ts";
import { listenToStdout, readsStdin, sendToStdin, takeMessage } from "./mcp/stdio.ts";
import { addStandIns } from "./node/builtins.ts";
import { readFile } from "./node/fs/files.ts";
import { listening } from "./node/http/server.ts";
import { builtins, createRequire, notFound, resolutions } from "./node/module.ts";
import { performance } from "./node/perf_hooks.ts";
import process, { setEnvironment } from "./node/process.ts";
import type { Findings, Plan } from "./plan.ts";

// What the server's bundle calls.
Object.assign(__berth, {
  ...plain,
  isFulfilled,
  isReady,
  tested,
  startChain,
  noteReader,
  skipDecoding,
  takeMessage,
  defineEsModule,
  defineCommonJsModule,
  exporters: modules.exporters,
  builtin: (name: string) => builtins.get(name),
  createRequire,
  notFound,
  unavailablePackage,
});

positions.readTable = () => String(readFile(TABLE_FILE));

let plan: Plan;
let startServer: () => Promise<unknown>;
let send: ((message: string) => void) | undefined;
let sent: string[] = [];

function collect(message: string): void {
  sent.push(message);
}

/** Loads what it can of the server. It throws its findings, which is the only way to tell the build anything. */
export function prepare(given: Plan, start: () => Promise<unknown>): void {
  plan = given;
  startServer = start;
  modules.entry = plan.entry;
  for (const [name, path] of plan.resolutions) resolutions.set(name, path);
  process.argv = [process.execPath, plan.entry, ...plan.args];
  const missing = addStandIns(plan.optional);
  const engineNow = Date.now;
  Date.now = () => {
    touchOutside();
    return engineNow();
  };
  for (const path of plan.preload) {
    try {
      modules.loaders.get(path)?.();
    } catch {
      // It has been noted, and is left for run time.
    }
  }
  Date.now = engineNow;
  const preload = nextAttempt() ?? (plan.isFirstAttempt ? plan.preload : undefined);
  if (preload) {
    const findings: Findings = { preload, variablesRead: [...snapshot.variablesRead], missing };
    throw new Error(`findings: ${JSON.stringify(findings)} end of findings`);
  }
  finishSnapshot();
  unhandled.clear();
  // This also sets the size of the heap at which the next collection begins.
  __cqjs.runGc();
}

function failure(what: string): unknown {
  return stopped.reason ?? `${what}\n${recentLog()}`.trim();
}

function start(): (message: string) => void {
  startClock();
  performance.timeOrigin = Date.now();
  setEnvironment(environment.variables());
  listenToStdout(collect);
  runJob({ context: undefined, run: () => void startServer().catch((error) => failures.onUncaught(error)) });
  const isBusy = (): boolean => hasRequests() || hasImmediates();
  // A server may listen for something else, such as a login, before it reads its input.
  runUntil(() => readsStdin() || (!isBusy() && (listening.size > 0 || !hasReferencedTimer())));
  if (stopped.reason === undefined && readsStdin()) return sendToStdin;
  if (stopped.reason !== undefined || listening.size === 0) {
    throw failure("the server ended without reading its standard input or listening for HTTP");
  }
  const connection = new HttpConnection(plan.httpPaths, process.env.BERTH_AUTHORIZATION, collect);
  return (message) => connection.send(message);
}

const hasSent = (): boolean => sent.length > 0;

export const connection = {
  exchange(messages: string[], seed: number | null): string[] {
    if (seed !== null) seedRandom(seed);
    const deliver = (send ??= start());
    forgetRecentLog();
    for (const message of messages) runJob({ context: undefined, run: () => deliver(message) });
    if (!runUntil(hasSent)) throw failure("the server has nothing left to do, but has not answered");
    const result = sent;
    sent = [];
    return result;
  },
};
