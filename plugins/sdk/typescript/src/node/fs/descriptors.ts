// Open files, by number.

import { Buffer } from "node:buffer";
import type { Descriptor } from "wasi:filesystem/preopens@0.2.12";

import { constants } from "./constants.ts";
import { attempt, systemError } from "./errors.ts";
import { at, FOLLOW, type Path } from "./paths.ts";
import { Stats } from "./stats.ts";

interface OpenFile {
  descriptor: Descriptor;
  position: number;
  appends: boolean;
}

/** Null, or a negative number, is the file's own position. */
type Position = number | bigint | null | undefined;

interface Range {
  offset?: number | undefined;
  length?: number | undefined;
  position?: Position;
}

/** The most to ask of the host at once, since each piece is in memory twice. */
const PIECE = 1 << 20;

const files = new Map<number, OpenFile>();
let lastNumber = 2;

export function openSync(path: Path, flags?: string | number | null): number {
  const bits = typeof flags === "number" ? flags : flagBits(flags ?? "r");
  const has = (flag: number): boolean => (bits & flag) !== 0;
  const how = { create: has(constants.O_CREAT), exclusive: has(constants.O_EXCL), truncate: has(constants.O_TRUNC) };
  const access = { read: !has(constants.O_WRONLY), write: has(constants.O_WRONLY | constants.O_RDWR) };
  const descriptor = at("open", path, (root, below) => root.openAt(FOLLOW, below, how, access));
  lastNumber += 1;
  files.set(lastNumber, { descriptor, position: 0, appends: has(constants.O_APPEND) });
  return lastNumber;
}

export function closeSync(fd: number): void {
  fileOf(fd, "close").descriptor[Symbol.dispose]();
  files.delete(fd);
}

export function fstatSync(fd: number): Stats {
  return attempt("fstat", undefined, () => new Stats(fileOf(fd, "fstat").descriptor.stat()));
}

export function ftruncateSync(fd: number, length = 0): void {
  attempt("ftruncate", undefined, () => fileOf(fd, "ftruncate").descriptor.setSize(BigInt(length)));
}

/** The files are in memory, so there is nothing to flush. */
export function fsyncSync(fd: number): void {
  fileOf(fd, "fsync");
}

export function readSync(fd: number, into: ArrayBufferView, ...range: unknown[]): number {
  const file = fileOf(fd, "read");
  const { bytes, position } = selected(into, range);
  const start = position ?? file.position;
  let count = 0;
  while (count < bytes.length) {
    const wanted = BigInt(Math.min(PIECE, bytes.length - count));
    const [piece, isAtEnd] = attempt("read", undefined, () => file.descriptor.read(wanted, BigInt(start + count)));
    bytes.set(piece, count);
    count += piece.length;
    if (isAtEnd || piece.length === 0) break;
  }
  if (position === undefined) file.position += count;
  return count;
}

/** After text come a position and an encoding. After bytes comes a range. */
export function writeSync(fd: number, data: string | ArrayBufferView, ...rest: unknown[]): number {
  if (typeof data === "string") {
    return writeSync(fd, Buffer.from(data, rest[1] as BufferEncoding | undefined), { position: rest[0] });
  }
  const { bytes, position } = selected(data, rest);
  if (fd === 1 || fd === 2) {
    console.error(new TextDecoder().decode(bytes).replace(/\n$/, ""));
    return bytes.length;
  }
  const file = fileOf(fd, "write");
  const start = file.appends ? fstatSync(fd).size : (position ?? file.position);
  for (let count = 0; count < bytes.length;) {
    const piece = bytes.subarray(count, count + PIECE);
    count += Number(attempt("write", undefined, () => file.descriptor.write(piece, BigInt(start + count))));
  }
  if (position === undefined) file.position = start + bytes.length;
  return bytes.length;
}

/** Node takes a range as an object or as three arguments. */
function selected(view: ArrayBufferView, range: unknown[]): { bytes: Uint8Array; position: number | undefined } {
  const isObject = typeof range[0] === "object" && range[0] !== null;
  const given = (isObject ? range[0] : { offset: range[0], length: range[1], position: range[2] }) as Range;
  const offset = given.offset ?? 0;
  const length = given.length ?? view.byteLength - offset;
  if (offset < 0 || offset + length > view.byteLength) throw new RangeError("the range is outside the buffer");
  const position = Number(given.position ?? -1);
  const bytes = new Uint8Array(view.buffer, view.byteOffset + offset, length);
  return { bytes, position: position < 0 ? undefined : position };
}

function fileOf(fd: number, syscall: string): OpenFile {
  const file = files.get(fd);
  if (!file) throw systemError("bad-descriptor", syscall);
  return file;
}

function flagBits(flags: string): number {
  if (!/^[rwa][sx+]*$/.test(flags)) throw new TypeError(`"${flags}" is not a way to open a file`);
  let bits = flags.includes("x") ? constants.O_EXCL : 0;
  if (flags.startsWith("w")) bits |= constants.O_CREAT | constants.O_TRUNC;
  if (flags.startsWith("a")) bits |= constants.O_CREAT | constants.O_APPEND;
  if (flags.includes("+")) return bits | constants.O_RDWR;
  return flags.startsWith("r") ? bits : bits | constants.O_WRONLY;
}
