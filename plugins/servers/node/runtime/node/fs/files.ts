// Open files, by their descriptors.

import { constants } from "unenv/node/fs/promises";
import type { Descriptor } from "wasi:filesystem/preopens@0.2.12";

import { concat, toBytes } from "../../engine/text.ts";
import { toBuffer } from "../buffer.ts";
import { stderr, stdout } from "../stdio.ts";
import { attempt, fileError, nameOf, type Path, Stats } from "./wasi.ts";

const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND } = constants;
const READ_BYTES = 1 << 20;

interface OpenFile {
  descriptor: Descriptor;
  name: string;
  position: number;
  appends: boolean;
}

const files = new Map<number, OpenFile>();
let lastNumber = 2;

function parseFlags(flags: string | number): number {
  if (typeof flags === "number") return flags;
  let bits = flags.includes("r") ? O_RDONLY : O_WRONLY;
  if (flags.includes("+")) bits = O_RDWR;
  if (flags.includes("w")) bits |= O_CREAT | O_TRUNC;
  if (flags.includes("a")) bits |= O_CREAT | O_APPEND;
  if (flags.includes("x")) bits |= O_EXCL;
  return bits;
}

function withFile<T>(syscall: string, fd: number, work: (file: OpenFile) => T): T {
  const file = files.get(fd);
  if (!file) throw fileError("bad-descriptor", syscall);
  return attempt(syscall, file.name, () => work(file));
}

export function open(path: Path, flags?: string | number | null): number {
  const bits = parseFlags(flags ?? "r");
  const has = (bit: number): boolean => (bits & bit) !== 0;
  const how = { create: has(O_CREAT), exclusive: has(O_EXCL), truncate: has(O_TRUNC) };
  const access = { read: !has(O_WRONLY), write: has(O_WRONLY | O_RDWR) };
  const descriptor = attempt("open", path, (root, name) => root.openAt({}, name, how, access));
  files.set(++lastNumber, { descriptor, name: nameOf(path), position: 0, appends: has(O_APPEND) });
  return lastNumber;
}

export function close(fd: number): void {
  withFile("close", fd, ({ descriptor }) => descriptor[Symbol.dispose]());
  files.delete(fd);
}

export function fstat(fd: number): Stats {
  return withFile("fstat", fd, ({ descriptor }) => new Stats(descriptor.stat()));
}

export function ftruncate(fd: number, size = 0): void {
  withFile("ftruncate", fd, ({ descriptor }) => descriptor.setSize(BigInt(size)));
}

/** Without a position it reads on from the last read. */
export function readChunk(fd: number, length: number, position?: number | null): Uint8Array {
  return withFile("read", fd, (file) => {
    const hasPosition = typeof position === "number" && position >= 0;
    const [bytes] = file.descriptor.read(BigInt(length), BigInt(hasPosition ? position : file.position));
    if (!hasPosition) file.position += bytes.length;
    return bytes;
  });
}

interface Range {
  offset?: number;
  length?: number;
  position?: number | null;
}

function rangeOf([offset, length, position]: unknown[]): Range {
  if (typeof offset === "object" && offset) return offset;
  return { offset: offset ?? 0, length, position } as Range;
}

export function read(fd: number, target: Uint8Array, ...range: unknown[]): number {
  const { offset = 0, length = target.byteLength - offset, position } = rangeOf(range);
  const bytes = readChunk(fd, length, position);
  toBytes(target).set(bytes, offset);
  return bytes.length;
}

function writeChunk(fd: number, bytes: Uint8Array, position?: number | null): number {
  if (fd === 1 || fd === 2) {
    (fd === 1 ? stdout : stderr).write(bytes);
    return bytes.length;
  }
  return withFile("write", fd, (file) => {
    const start = file.appends ? Number(file.descriptor.stat().size) : (position ?? file.position);
    let written = 0;
    while (written < bytes.length) {
      written += Number(file.descriptor.write(bytes.subarray(written), BigInt(start + written)));
    }
    if (typeof position !== "number") file.position = start + written;
    return written;
  });
}

export function write(fd: number, data: string | Uint8Array, ...range: unknown[]): number {
  if (typeof data === "string") return writeChunk(fd, Buffer.from(data, range[1] as never), range[0] as number);
  const { offset = 0, length = data.byteLength - offset, position } = rangeOf(range);
  return writeChunk(fd, toBytes(data).subarray(offset, offset + length), position);
}

export type Options = BufferEncoding | { encoding?: BufferEncoding | null; flag?: string } | null;

function whileOpen<T>(file: Path | number, options: Options, flag: string, work: (fd: number) => T): T {
  if (typeof file === "number") return work(file);
  const fd = open(file, (typeof options === "object" && options?.flag) || flag);
  try {
    return work(fd);
  } finally {
    close(fd);
  }
}

export function encodingOf(options: Options): BufferEncoding | undefined {
  return typeof options === "string" ? options : (options?.encoding ?? undefined);
}

export function readFile(file: Path | number, options: Options = null): Buffer | string {
  const chunks: Uint8Array[] = [];
  whileOpen(file, options, "r", (fd) => {
    for (let chunk = readChunk(fd, READ_BYTES); chunk.length > 0; chunk = readChunk(fd, READ_BYTES)) chunks.push(chunk);
  });
  const bytes = toBuffer(concat(chunks));
  return encodingOf(options) ? bytes.toString(encodingOf(options)) : bytes;
}

function putFile(file: Path | number, data: unknown, options: Options, flag: string): void {
  const bytes = typeof data === "string" ? Buffer.from(data, encodingOf(options)) : toBytes(data);
  whileOpen(file, options, flag, (fd) => writeChunk(fd, bytes));
}

export function writeFile(file: Path | number, data: unknown, options: Options = null): void {
  putFile(file, data, options, "w");
}

export function appendFile(file: Path | number, data: unknown, options: Options = null): void {
  putFile(file, data, options, "a");
}

export function truncate(path: Path, size = 0): void {
  whileOpen(path, null, "r+", (fd) => ftruncate(fd, size));
}
