// node:fs in its three forms. The files are in memory, so all work is done at once.

import { constants } from "unenv/node/fs/promises";

import type { Callback } from "../engine/jobs.ts";
import { mapValues, withCallback, withPromise } from "./callbacks.ts";
import * as files from "./fs/files.ts";
import * as paths from "./fs/paths.ts";
import * as streams from "./fs/streams.ts";
import { Dirent, type Path, Stats } from "./fs/wasi.ts";

const { readFile, writeFile, appendFile, truncate, open, close, fstat, ftruncate, read, write } = files;
const { chmod } = paths;
const fsync = (fd: number): void => void (fd > 2 && fstat(fd));

const BY_PATH = { ...paths, lstat: paths.stat, chown: chmod, utimes: chmod, readFile, writeFile, appendFile, truncate };
const BY_DESCRIPTOR = { open, close, fstat, ftruncate, read, write, fsync, fdatasync: fsync, fchmod: fsync };
const ALL = { ...BY_PATH, ...BY_DESCRIPTOR };

function existsSync(path: Path): boolean {
  try {
    return paths.stat(path) !== undefined;
  } catch {
    return false;
  }
}

function fileHandle(path: Path, flags?: string | number): object {
  const fd = open(path, flags);
  const methods = {
    close: () => close(fd),
    stat: () => fstat(fd),
    sync: () => fsync(fd),
    datasync: () => fsync(fd),
    truncate: (size?: number) => ftruncate(fd, size),
    readFile: (options?: files.Options) => readFile(fd, options),
    writeFile: (data: unknown, options?: files.Options) => writeFile(fd, data, options),
    appendFile: (data: unknown, options?: files.Options) => writeFile(fd, data, options),
    read: (buffer: Uint8Array, ...range: unknown[]) => ({ bytesRead: read(fd, buffer, ...range), buffer }),
    write: (buffer: Uint8Array, ...range: unknown[]) => ({ bytesWritten: write(fd, buffer, ...range), buffer }),
  };
  return {
    fd,
    ...mapValues(methods, withPromise),
    [Symbol.asyncDispose]: withPromise(methods.close),
    createReadStream: (options?: object) => streams.createReadStream(path, { ...options, fd }),
    createWriteStream: (options?: object) => streams.createWriteStream(path, { ...options, fd }),
  };
}

/** The callback of `read` and `write` also gets the buffer back. */
function withBuffer(work: (...args: never[]) => number): Callback {
  return (...args) => {
    const done = args.pop() as Callback;
    withCallback(work)(...args, (error: unknown, count: unknown) => done(error, count, args[1]));
  };
}

export default {
  ...mapValues(ALL, withCallback),
  ...Object.fromEntries(Object.entries(ALL).map(([name, work]) => [`${name}Sync`, work])),
  ...streams,
  read: withBuffer(read),
  write: withBuffer(write),
  close: (fd: number, done: Callback = () => {}) => withCallback(close)(fd, done),
  realpath: Object.assign(withCallback(paths.realpath), { native: withCallback(paths.realpath) }),
  realpathSync: Object.assign(paths.realpath, { native: paths.realpath }),
  readFileSync: readFile,
  statSync: paths.stat,
  existsSync,
  exists: (path: Path, done: Callback) => process.nextTick(done, existsSync(path)),
  promises: { ...mapValues(BY_PATH, withPromise), open: withPromise(fileHandle), constants },
  constants,
  Dirent,
  Stats,
};
