// Whole files, by path.

import { Buffer } from "node:buffer";

import { constants } from "./constants.ts";
import { closeSync, fstatSync, ftruncateSync, openSync, readSync, writeSync } from "./descriptors.ts";
import { hasCode, systemError } from "./errors.ts";
import { absolute, at, FOLLOW, type Path, relativeToRoot, textOf } from "./paths.ts";
import { Stats } from "./stats.ts";

export type Options = { encoding?: BufferEncoding | null; flag?: string } | BufferEncoding | null;
type Data = string | ArrayBufferView;

export function readFileSync(file: Path | number, options?: Options): string | Buffer {
  const { encoding, flag = "r" } = settings(options);
  const bytes = withFile(file, flag, (fd) => {
    const stats = fstatSync(fd);
    if (stats.isDirectory()) throw systemError("is-directory", "read");
    const whole = new Uint8Array(stats.size);
    return whole.subarray(0, readSync(fd, whole));
  });
  // The engine's decoder is native code, while Buffer's is interpreted.
  if (isUtf8(encoding)) return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  const buffer = Buffer.from(bytes.buffer, 0, bytes.length);
  return encoding ? buffer.toString(encoding) : buffer;
}

export function writeFileSync(file: Path | number, data: Data, options?: Options): void {
  const { encoding, flag = "w" } = settings(options);
  const bytes = bytesOf(data, encoding ?? "utf8");
  withFile(file, flag, (fd) => writeSync(fd, bytes));
}

export function appendFileSync(file: Path | number, data: Data, options?: Options): void {
  writeFileSync(file, data, { flag: "a", ...settings(options) });
}

export function truncateSync(path: Path, length = 0): void {
  withFile(path, "r+", (fd) => ftruncateSync(fd, length));
}

export function copyFileSync(from: Path, to: Path, mode = 0): void {
  writeFileSync(to, readFileSync(from), { flag: mode & constants.COPYFILE_EXCL ? "wx" : "w" });
}

export function renameSync(from: Path, to: Path): void {
  at("rename", from, (root, below) => root.renameAt(below, root, relativeToRoot(to)));
}

export function unlinkSync(path: Path): void {
  at("unlink", path, (root, below) => root.unlinkFileAt(below));
}

export function statSync(path: Path, options?: { throwIfNoEntry?: boolean }): Stats | undefined {
  try {
    return new Stats(at("stat", path, (root, below) => root.statAt(FOLLOW, below)));
  } catch (error) {
    const isMissing = hasCode(error, "ENOENT") || hasCode(error, "ENOTDIR");
    if (isMissing && options?.throwIfNoEntry === false) return undefined;
    throw error;
  }
}

export function existsSync(path: Path): boolean {
  try {
    return statSync(path) !== undefined;
  } catch {
    return false;
  }
}

export function accessSync(path: Path, mode: number = constants.F_OK): void {
  at("access", path, (root, below) => root.statAt(FOLLOW, below));
  const isWritable = `${absolute(path)}/`.startsWith("/tmp/");
  if (mode & constants.W_OK && !isWritable) throw systemError("read-only", "access", textOf(path));
}

/** Files have no permissions, owners or times to set, so this only checks that the file could be changed. */
export function chmodSync(path: Path): void {
  accessSync(path, constants.W_OK);
}

export function realpathSync(path: Path): string {
  at("realpath", path, (root, below) => root.statAt(FOLLOW, below));
  return absolute(path);
}

export function readlinkSync(path: Path): never {
  throw systemError(existsSync(path) ? "invalid" : "no-entry", "readlink", textOf(path));
}

export function symlinkSync(_target: Path, path: Path): never {
  throw systemError("unsupported", "symlink", textOf(path));
}

export function settings(options: Options | undefined): Exclude<Options, string | null> {
  return typeof options === "string" ? { encoding: options } : (options ?? {});
}

function withFile<T>(file: Path | number, flag: string, action: (fd: number) => T): T {
  if (typeof file === "number") return action(file);
  const fd = openSync(file, flag);
  try {
    return action(fd);
  } finally {
    closeSync(fd);
  }
}

function bytesOf(data: Data, encoding: BufferEncoding): ArrayBufferView {
  if (typeof data === "string") return isUtf8(encoding) ? new TextEncoder().encode(data) : Buffer.from(data, encoding);
  if (ArrayBuffer.isView(data)) return data;
  throw Object.assign(new TypeError("a file's data must be a string or bytes"), { code: "ERR_INVALID_ARG_TYPE" });
}

function isUtf8(encoding: string | null | undefined): boolean {
  return /^utf-?8$/i.test(encoding ?? "");
}
