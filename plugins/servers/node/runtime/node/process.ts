// `process`. Its standard streams are in stdio.ts.

import EventEmitter from "node:events";

import { failures, nextTick } from "../engine/jobs.ts";
import { log, recentLog } from "../engine/log.ts";
import { needOutside, snapshot, touchOutside } from "../engine/snapshot.ts";
import { stop } from "../engine/stop.ts";
import { now } from "../engine/timers.ts";

/** The release of Node whose API the runtime follows. */
const VERSION = "22.12.0";

/** An instance's default limit. */
const MEMORY_LIMIT = 128 << 20;

const variables: Record<string, string> = {};

function noteUse(name?: string | symbol): void {
  if (!snapshot.isBeingMade || typeof name === "symbol") return;
  touchOutside();
  if (name !== undefined) snapshot.variablesRead.add(name);
}

const env = new Proxy(variables, {
  get(target, name): unknown {
    noteUse(name);
    return Reflect.get(target, name);
  },
  has(target, name) {
    noteUse(name);
    return name in target;
  },
  getOwnPropertyDescriptor(target, name) {
    noteUse(name);
    return Reflect.getOwnPropertyDescriptor(target, name);
  },
  ownKeys(target) {
    noteUse();
    return Reflect.ownKeys(target);
  },
  set(target, name, value) {
    noteUse();
    return Reflect.set(target, name, String(value));
  },
  deleteProperty(target, name) {
    noteUse();
    return Reflect.deleteProperty(target, name);
  },
});

let folder = "/app";

function hrtime([seconds, nanoseconds] = [0, 0]): [number, number] {
  const elapsed = Number(hrtime.bigint()) - seconds * 1e9 - nanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = (): bigint => BigInt(Math.round(now() * 1e6));

function memoryUsage(): NodeJS.MemoryUsage {
  const { mallocSize, memoryUsedSize } = __cqjs.getMemoryUsage();
  return { rss: mallocSize, heapTotal: mallocSize, heapUsed: memoryUsedSize, external: 0, arrayBuffers: 0 };
}
memoryUsage.rss = (): number => memoryUsage().rss;

/** Thrown to leave the code that called `process.exit`. */
class Exit extends Error {}

let isExiting = false;

function exit(code = process.exitCode ?? 0): never {
  needOutside();
  if (!isExiting) {
    isExiting = true;
    process.emit("exit", code);
    stop(`the server exited with code ${code}\n${recentLog()}`.trim());
  }
  throw new Exit("the process has exited");
}

function emitWarning(warning: string | Error): void {
  log(`Warning: ${typeof warning === "string" ? warning : warning.message}\n`);
}

const process = Object.assign(new EventEmitter(), {
  [Symbol.toStringTag]: "process",
  title: "node",
  version: `v${VERSION}`,
  versions: { node: VERSION },
  release: { name: "node" },
  platform: "linux",
  arch: "wasm32",
  pid: 1,
  ppid: 0,
  argv: [] as string[],
  argv0: "node",
  execPath: "/usr/bin/node",
  execArgv: [],
  features: {},
  config: { variables: {} },
  allowedNodeEnvironmentFlags: new Set(),
  exitCode: undefined as number | undefined,
  env,
  cwd: () => folder,
  chdir(path: string): void {
    needOutside();
    folder = decodeURI(new URL(encodeURI(path), `file://${folder}/`).pathname).replace(/(?<=.)\/$/, "");
  },
  umask: () => 0o022,
  getuid: () => 1000,
  geteuid: () => 1000,
  getgid: () => 1000,
  getegid: () => 1000,
  uptime: () => now() / 1000,
  // Time is not counted apart for an instance.
  cpuUsage: () => ({ user: 0, system: 0 }),
  constrainedMemory: () => MEMORY_LIMIT,
  availableMemory: () => Math.max(0, MEMORY_LIMIT - memoryUsage.rss()),
  getActiveResourcesInfo: () => [],
  setSourceMapsEnabled: () => {},
  hrtime,
  memoryUsage,
  nextTick,
  emitWarning,
  exit,
  abort: () => exit(134),
});

export function setEnvironment(values: [string, string][]): void {
  Object.assign(variables, { HOME: "/tmp", TMPDIR: "/tmp" }, Object.fromEntries(values));
}

/** As in Node, an error that no listener takes ends the server. */
failures.onUncaught = (error) => {
  if (isExiting) return;
  try {
    if (process.emit("uncaughtException", error, "uncaughtException")) return;
  } catch (thrown) {
    if (isExiting) return;
    error = thrown;
  }
  console.error(error);
  stop(`the server threw ${error instanceof Error ? `${error.name}: ${error.message}` : String(error)}`);
};

export default process;
