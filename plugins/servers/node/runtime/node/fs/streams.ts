// Streams of files. Their constructors are plain functions, because graceful-fs calls them on objects of its own.

import { Readable, Writable } from "node:stream";

import { toBuffer } from "../buffer.ts";
import { close, open, readChunk, write } from "./files.ts";
import type { Path } from "./wasi.ts";

interface Settings {
  encoding?: BufferEncoding;
  flags?: string;
  fd?: number;
  start?: number;
  end?: number;
  highWaterMark?: number;
}

type Options = BufferEncoding | Settings | undefined;
type Done = (error?: Error | null) => void;
type FileStream = (Readable | Writable) & { fd?: number | undefined };

function settle(done: Done, work: () => void): void {
  try {
    work();
  } catch (error) {
    return done(error as Error);
  }
  done();
}

/** Makes the stream open its file first and close it last. */
function lifecycle(stream: FileStream, path: Path, { fd, flags }: Settings, usualFlags: string): object {
  Object.assign(stream, { path, close: (done?: Done) => stream.destroy().once("close", done ?? (() => {})) });
  return {
    construct: (done: Done) =>
      settle(done, () => {
        stream.fd = fd ?? open(path, flags ?? usualFlags);
        stream.emit("open", stream.fd);
        stream.emit("ready");
      }),
    destroy(error: Error | null, done: Done): void {
      if (stream.fd !== undefined && stream.fd > 2) close(stream.fd);
      done(error);
    },
  };
}

export function ReadStream(this: Readable & FileStream, path: Path, options: Options): void {
  const settings = typeof options === "string" ? { encoding: options } : (options ?? {});
  const { encoding, end = Infinity, highWaterMark = 64 << 10 } = settings;
  let position = settings.start ?? 0;
  const read = (size: number): void => {
    const bytes = readChunk(this.fd!, Math.min(size, end + 1 - position), position);
    position += bytes.length;
    this.push(bytes.length > 0 ? toBuffer(bytes) : null);
  };
  Reflect.apply(Readable, this, [{ encoding, highWaterMark, read, ...lifecycle(this, path, settings, "r") }]);
}

export function WriteStream(this: Writable & FileStream, path: Path, options: Options): void {
  const settings = typeof options === "string" ? { encoding: options } : (options ?? {});
  const writeChunk = (chunk: Buffer, _: unknown, done: Done): void => settle(done, () => write(this.fd!, chunk));
  const own = { defaultEncoding: settings.encoding, write: writeChunk };
  Reflect.apply(Writable, this, [{ ...own, ...lifecycle(this, path, settings, "w") }]);
}

Object.setPrototypeOf(ReadStream.prototype, Readable.prototype);
Object.setPrototypeOf(WriteStream.prototype, Writable.prototype);

export function createReadStream(path: Path, options?: Options): Readable {
  return Reflect.construct(ReadStream, [path, options]) as Readable;
}

export function createWriteStream(path: Path, options?: Options): Writable {
  return Reflect.construct(WriteStream, [path, options]) as Writable;
}
