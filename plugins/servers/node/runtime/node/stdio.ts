// The standard streams, in memory, and the console that writes to them.

import { Readable, Writable } from "node:stream";

import { log } from "../engine/log.ts";
import { touchOutside } from "../engine/snapshot.ts";
import { toBytes } from "../engine/text.ts";
import { now } from "../engine/timers.ts";
import { TextDecoder } from "../web/encoding.ts";
import util from "./util.ts";

class Output extends Writable {
  readonly fd: number;
  onText: (text: string) => void = log;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });

  constructor(fd: number) {
    super();
    this.fd = fd;
  }

  override write(chunk: unknown, encoding?: unknown, done?: unknown): boolean {
    // Every message comes this way, and needs none of a stream's bookkeeping.
    if (typeof chunk !== "string" || encoding !== undefined)
      return super.write(chunk, encoding as never, done as never);
    touchOutside();
    this.onText(chunk);
    return true;
  }

  override _write(chunk: Buffer, _encoding: unknown, done: () => void): void {
    this.onText(this.#decoder.decode(toBytes(chunk), { stream: true }));
    done();
  }
}

export const stdout = new Output(1);
export const stderr = new Output(2);
export const stdin = Object.assign(new Readable({ read() {} }), { fd: 0, ref: () => stdin, unref: () => stdin });

type Print = (...args: unknown[]) => void;
type Sink = { write(text: string): unknown };

export class Console {
  declare log: Print;
  declare error: Print;

  constructor(first: Sink | { stdout: Sink; stderr?: Sink }, second?: Sink) {
    const { stdout: out, stderr: err = out } = "write" in first ? { stdout: first, stderr: second } : first;
    const log: Print = (...args) => void out.write(`${util.format(...args)}\n`);
    const error: Print = (...args) => void err.write(`${util.format(...args)}\n`);
    const starts = new Map<string, number>();
    const counts = new Map<string, number>();
    const timeLog = (label = "default"): void => log(`${label}: ${(now() - (starts.get(label) ?? NaN)).toFixed(3)}ms`);
    Object.assign(this, {
      log,
      info: log,
      debug: log,
      table: log,
      group: log,
      groupCollapsed: log,
      groupEnd: () => {},
      clear: () => {},
      error,
      warn: error,
      dir: (value: unknown, options?: object) => log(util.inspect(value, options)),
      trace: (...args: unknown[]) => error(Object.assign(new Error(util.format(...args)), { name: "Trace" })),
      assert: (isTrue: unknown, ...args: unknown[]) => void (isTrue || error("Assertion failed:", ...args)),
      time: (label = "default") => void starts.set(label, now()),
      timeLog,
      timeEnd: timeLog,
      count: (label = "default") => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
      countReset: (label = "default") => void counts.delete(label),
    });
  }
}

export const console = Object.assign(new Console(stdout, stderr), { Console, _stdout: stdout, _stderr: stderr });
