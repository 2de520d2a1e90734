import { Buffer } from "node:buffer";
import { Readable, Writable } from "node:stream";

import { closeSync, openSync, readSync, writeSync } from "./descriptors.ts";
import { type Options, settings } from "./files.ts";
import type { Path } from "./paths.ts";

interface StreamOptions {
  encoding?: BufferEncoding;
  flags?: string;
  fd?: number;
  autoClose?: boolean;
  start?: number;
  /** The last byte to read. */
  end?: number;
  highWaterMark?: number;
}

type Done = (error?: Error | null) => void;

export function createReadStream(path: Path, options?: Options): Readable {
  const given = settings(options) as StreamOptions;
  const file = new StreamedFile(path, "r", given);
  let position = given.start ?? 0;
  const stream: Readable = new Readable({
    highWaterMark: given.highWaterMark ?? 65536,
    encoding: given.encoding,
    construct: (done) => file.open(stream, done),
    destroy: (error, done) => file.close(error, done),
    read(size) {
      const buffer = Buffer.alloc(Math.min(size, (given.end ?? Infinity) + 1 - position));
      const count = readSync(file.fd, buffer, { position });
      position += count;
      this.push(count > 0 ? buffer.subarray(0, count) : null);
    },
  });
  return Object.assign(stream, { path, close: () => stream.destroy() });
}

export function createWriteStream(path: Path, options?: Options): Writable {
  const given = settings(options) as StreamOptions;
  const file = new StreamedFile(path, "w", given);
  let position = given.start;
  const stream: Writable = new Writable({
    defaultEncoding: given.encoding,
    construct: (done) => file.open(stream, done),
    destroy: (error, done) => file.close(error, done),
    write(chunk: Buffer, _encoding, done) {
      try {
        writeSync(file.fd, chunk, { position });
      } catch (error) {
        return done(error as Error);
      }
      if (position !== undefined) position += chunk.length;
      done();
    },
  });
  return Object.assign(stream, { path, close: (done?: () => void) => stream.end(done) });
}

/** Opened and closed by its stream. */
class StreamedFile {
  fd = -1;
  readonly #path: Path;
  readonly #options: StreamOptions;

  constructor(path: Path, flags: string, options: StreamOptions) {
    this.#path = path;
    this.#options = { flags, ...options };
  }

  open(stream: Readable | Writable, done: Done): void {
    try {
      this.fd = this.#options.fd ?? openSync(this.#path, this.#options.flags);
    } catch (error) {
      return done(error as Error);
    }
    done();
    stream.emit("open", this.fd);
    stream.emit("ready");
  }

  close(error: Error | null, done: Done): void {
    if (this.fd >= 0 && this.#options.autoClose !== false) closeSync(this.fd);
    done(error);
  }
}
