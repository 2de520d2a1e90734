// Streams are readable-stream's, which leaves out the conversions to and from web streams.

import type { Duplex, Readable, Writable } from "node:stream";

import stream from "readable-stream/lib/stream.js";

import { toBytes } from "../engine/text.ts";
import { toBuffer } from "./buffer.ts";

function writableFromWeb(web: WritableStream): Writable {
  const writer = web.getWriter();
  return new stream.Writable({
    write: (chunk, _, done) => void writer.write(chunk).then(() => done(), done),
    final: (done) => void writer.close().then(() => done(), done),
  });
}

function writableToWeb(writable: Writable): WritableStream {
  return new WritableStream({
    write: (chunk) =>
      new Promise((resolve, reject) => writable.write(chunk, (error) => (error ? reject(error) : resolve()))),
    close: () => new Promise((resolve) => writable.end(resolve)),
    abort: (reason: Error) => void writable.destroy(reason),
  });
}

function readableFromWeb(web: ReadableStream, options?: object): Readable {
  return stream.Readable.from(web, { objectMode: false, ...options });
}

function readableToWeb(readable: Readable): ReadableStream {
  return ReadableStream.from(readable);
}

Object.assign(stream.Readable, { fromWeb: readableFromWeb, toWeb: readableToWeb });
Object.assign(stream.Writable, { fromWeb: writableFromWeb, toWeb: writableToWeb });
Object.assign(stream.Duplex, {
  fromWeb: ({ readable, writable }: TransformStream) =>
    stream.Duplex.from({ readable: readableFromWeb(readable), writable: writableFromWeb(writable) } as never),
  toWeb: (duplex: Duplex) => ({ readable: readableToWeb(duplex), writable: writableToWeb(duplex) }),
});

async function buffer(source: AsyncIterable<unknown>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of source) chunks.push(toBuffer(toBytes(chunk)));
  return Buffer.concat(chunks);
}

export const consumers = {
  buffer,
  text: async (source: AsyncIterable<unknown>) => (await buffer(source)).toString(),
  json: async (source: AsyncIterable<unknown>) => JSON.parse((await buffer(source)).toString()) as unknown,
  blob: async (source: AsyncIterable<unknown>) => new Blob([await buffer(source)]),
  arrayBuffer: async (source: AsyncIterable<unknown>) => new Uint8Array(await buffer(source)).buffer,
};

export default stream;
