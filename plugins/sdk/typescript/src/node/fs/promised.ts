// The functions that return a promise.

import { Buffer } from "node:buffer";

import type { Options } from "./files.ts";
import type { Path } from "./paths.ts";
import * as sync from "./sync.ts";

function promised<Args extends unknown[], T>(action: (...args: Args) => T): (...args: Args) => Promise<T> {
  return (...args) => new Promise((resolve) => resolve(action(...args)));
}

export const access = promised(sync.accessSync);
export const appendFile = promised(sync.appendFileSync);
export const chmod = promised(sync.chmodSync);
export const copyFile = promised(sync.copyFileSync);
export const cp = promised(sync.cpSync);
export const lstat = promised(sync.lstatSync);
export const mkdir = promised(sync.mkdirSync);
export const mkdtemp = promised(sync.mkdtempSync);
export const readdir = promised(sync.readdirSync);
export const readFile = promised(sync.readFileSync);
export const readlink = promised(sync.readlinkSync);
export const realpath = promised(sync.realpathSync);
export const rename = promised(sync.renameSync);
export const rm = promised(sync.rmSync);
export const rmdir = promised(sync.rmdirSync);
export const stat = promised(sync.statSync);
export const symlink = promised(sync.symlinkSync);
export const truncate = promised(sync.truncateSync);
export const unlink = promised(sync.unlinkSync);
export const utimes = promised(sync.utimesSync);
export const writeFile = promised(sync.writeFileSync);
export const open = promised((path: Path, flags?: string | number) => fileHandle(sync.openSync(path, flags)));

function fileHandle(fd: number): object {
  let isOpen = true;
  const close = promised(() => {
    if (isOpen) sync.closeSync(fd);
    isOpen = false;
  });
  return {
    fd,
    close,
    [Symbol.asyncDispose]: close,
    stat: () => promised(sync.fstatSync)(fd),
    sync: () => promised(sync.fsyncSync)(fd),
    truncate: (length?: number) => promised(sync.ftruncateSync)(fd, length),
    readFile: (options?: Options) => readFile(fd, options),
    writeFile: (data: string | Uint8Array, options?: Options) => writeFile(fd, data, options),
    appendFile: (data: string | Uint8Array, options?: Options) => writeFile(fd, data, options),
    read: promised((first?: ArrayBufferView | { buffer?: ArrayBufferView }, ...range: unknown[]) => {
      const isBuffer = ArrayBuffer.isView(first);
      const buffer = isBuffer ? first : (first?.buffer ?? Buffer.alloc(16384));
      return { bytesRead: sync.readSync(fd, buffer, ...(isBuffer ? range : [first])), buffer };
    }),
    write: promised((buffer: string | ArrayBufferView, ...rest: unknown[]) => {
      return { bytesWritten: sync.writeSync(fd, buffer, ...rest), buffer };
    }),
  };
}
