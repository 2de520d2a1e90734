import type { Kind, Stat } from "wasi:filesystem/preopens@0.2.12";

class Entry {
  readonly #kind: Kind;

  constructor(kind: Kind) {
    this.#kind = kind;
  }

  isFile(): boolean {
    return this.#kind === "regular-file";
  }

  isDirectory(): boolean {
    return this.#kind === "directory";
  }

  isSymbolicLink(): boolean {
    return false;
  }

  isBlockDevice(): boolean {
    return false;
  }

  isCharacterDevice(): boolean {
    return false;
  }

  isFIFO(): boolean {
    return false;
  }

  isSocket(): boolean {
    return false;
  }
}

export class Dirent extends Entry {
  readonly name: string;
  readonly parentPath: string;

  constructor(kind: Kind, name: string, parentPath: string) {
    super(kind);
    this.name = name;
    this.parentPath = parentPath;
  }
}

/** The host keeps one time for a file, and no owner or permissions. */
export class Stats extends Entry {
  readonly size: number;
  readonly mode: number;
  readonly uid = 0;
  readonly gid = 0;
  readonly dev = 0;
  readonly ino = 0;
  readonly nlink = 1;

  constructor({ type, size, dataModificationTimestamp: time }: Stat) {
    super(type);
    this.size = Number(size);
    this.mode = type === "directory" ? 0o40755 : 0o100644;
    const milliseconds = time ? Number(time.seconds) * 1000 + time.nanoseconds / 1e6 : 0;
    for (const name of ["atime", "mtime", "ctime", "birthtime"]) {
      Object.assign(this, { [name]: new Date(milliseconds), [`${name}Ms`]: milliseconds });
    }
  }
}
