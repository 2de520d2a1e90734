// Paths, errors and file types, between Node's forms and WASI's.

import preopens, { type Descriptor, type Status } from "wasi:filesystem/preopens@0.2.12";

import { needOutside } from "../../engine/snapshot.ts";
import path from "../path.ts";
import url from "../url.ts";

export type Path = string | URL | Buffer;

const ERRORS: Record<string, [code: string, errno: number, text: string]> = {
  "not-permitted": ["EPERM", 1, "operation not permitted"],
  "no-entry": ["ENOENT", 2, "no such file or directory"],
  io: ["EIO", 5, "i/o error"],
  "bad-descriptor": ["EBADF", 9, "bad file descriptor"],
  access: ["EACCES", 13, "permission denied"],
  busy: ["EBUSY", 16, "resource busy or locked"],
  exist: ["EEXIST", 17, "file already exists"],
  "cross-device": ["EXDEV", 18, "cross-device link not permitted"],
  "not-directory": ["ENOTDIR", 20, "not a directory"],
  "is-directory": ["EISDIR", 21, "illegal operation on a directory"],
  invalid: ["EINVAL", 22, "invalid argument"],
  "file-too-large": ["EFBIG", 27, "file too large"],
  "insufficient-space": ["ENOSPC", 28, "no space left on device"],
  "read-only": ["EROFS", 30, "read-only file system"],
  "name-too-long": ["ENAMETOOLONG", 36, "name too long"],
  "not-empty": ["ENOTEMPTY", 39, "directory not empty"],
};

export function fileError(cause: string, syscall: string, file?: string): Error {
  const [code, errno, text] = ERRORS[cause] ?? ["EIO", 5, cause];
  const message = `${code}: ${text}, ${syscall}${file === undefined ? "" : ` '${file}'`}`;
  return Object.assign(new Error(message), { errno: -errno, code, syscall, path: file });
}

export function nameOf(given: Path): string {
  if (given instanceof URL) return url.fileURLToPath(given);
  if (typeof given === "string" || Buffer.isBuffer(given)) return given.toString();
  const error = new TypeError('The "path" argument must be of type string or an instance of Buffer or URL');
  throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
}

/** The path as WASI takes it, from the root. */
export function relative(given: Path): string {
  return path.resolve(nameOf(given)).slice(1) || ".";
}

let root: Descriptor | undefined;

/** Runs WASI calls, and gives a failure Node's form. */
export function attempt<T>(syscall: string, given: Path, work: (root: Descriptor, path: string) => T): T {
  needOutside();
  root ??= preopens.getDirectories()[0]?.[0];
  if (!root || given === "") throw fileError("no-entry", syscall, nameOf(given));
  try {
    return work(root, relative(given));
  } catch (error) {
    const cause = typeof error === "string" ? error : (error as { payload?: string }).payload;
    throw cause === undefined ? error : fileError(cause, syscall, nameOf(given));
  }
}

class Kind {
  readonly #type: string;

  constructor(type: string) {
    this.#type = type;
  }

  isFile(): boolean {
    return this.#type === "regular-file";
  }

  isDirectory(): boolean {
    return this.#type === "directory";
  }
}

for (const other of ["SymbolicLink", "BlockDevice", "CharacterDevice", "FIFO", "Socket"]) {
  Object.defineProperty(Kind.prototype, `is${other}`, { value: () => false });
}

export class Dirent extends Kind {
  name: string;
  parentPath: string;
  path: string;

  constructor(type: string, name: string, folder: string) {
    super(type);
    this.name = name;
    this.parentPath = folder;
    this.path = folder;
  }
}

export class Stats extends Kind {
  size: number;

  constructor({ type, size, dataModificationTimestamp: time }: Status) {
    super(type);
    this.size = Number(size);
    const mode = this.isDirectory() ? 0o40755 : 0o100644;
    Object.assign(this, { dev: 1, ino: 0, mode, nlink: 1, uid: 1000, gid: 1000, rdev: 0, blksize: 4096 });
    const milliseconds = time ? Number(time.seconds) * 1000 + time.nanoseconds / 1e6 : 0;
    for (const name of ["atime", "mtime", "ctime", "birthtime"]) {
      Object.assign(this, { [name]: new Date(milliseconds), [`${name}Ms`]: milliseconds });
    }
  }
}
