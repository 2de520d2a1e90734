// The functions that take a callback.

import type { Path } from "./paths.ts";
import * as sync from "./sync.ts";

type Callback = (error: unknown, ...results: unknown[]) => void;

/** @param givesBuffer `read` and `write` pass their buffer on after the count. */
function withCallback(action: (...args: never[]) => unknown, givesBuffer = false): (...args: unknown[]) => void {
  return (...args) => {
    const callback = typeof args.at(-1) === "function" ? (args.pop() as Callback) : undefined;
    let results: Parameters<Callback>;
    try {
      results = [null, action(...(args as never[])), ...(givesBuffer ? [args[1]] : [])];
    } catch (error) {
      results = [error];
    }
    queueMicrotask(() => callback?.(...results));
  };
}

export const access = withCallback(sync.accessSync);
export const appendFile = withCallback(sync.appendFileSync);
export const chmod = withCallback(sync.chmodSync);
export const close = withCallback(sync.closeSync);
export const copyFile = withCallback(sync.copyFileSync);
export const cp = withCallback(sync.cpSync);
export const fstat = withCallback(sync.fstatSync);
export const fsync = withCallback(sync.fsyncSync);
export const ftruncate = withCallback(sync.ftruncateSync);
export const lstat = withCallback(sync.lstatSync);
export const mkdir = withCallback(sync.mkdirSync);
export const mkdtemp = withCallback(sync.mkdtempSync);
export const open = withCallback(sync.openSync);
export const readdir = withCallback(sync.readdirSync);
export const readFile = withCallback(sync.readFileSync);
export const readlink = withCallback(sync.readlinkSync);
export const realpath = withCallback(sync.realpathSync);
export const rename = withCallback(sync.renameSync);
export const rm = withCallback(sync.rmSync);
export const rmdir = withCallback(sync.rmdirSync);
export const stat = withCallback(sync.statSync);
export const symlink = withCallback(sync.symlinkSync);
export const truncate = withCallback(sync.truncateSync);
export const unlink = withCallback(sync.unlinkSync);
export const utimes = withCallback(sync.utimesSync);
export const writeFile = withCallback(sync.writeFileSync);
export const read = withCallback(sync.readSync, true);
export const write = withCallback(sync.writeSync, true);

export function exists(path: Path, callback: (exists: boolean) => void): void {
  queueMicrotask(() => callback(sync.existsSync(path)));
}

Object.assign(realpath, { native: realpath });
