// The kinds of body. Each can be read whole or as a stream, and makes no stream unless one is asked for.

import { type Bytes, concatenated, encode } from "./bytes.ts";
import { encodeForm } from "./multipart.ts";
import { streamFrom } from "./streams.ts";

export interface Content {
  /** Bytes that the caller may keep or free. */
  readAll(): Bytes | Promise<Bytes>;
  stream(): ReadableStream<Uint8Array>;
  /** Present where the body is already in memory. */
  copy?(): Content;
}

/** The body that a value stands for, and the `Content-Type` that it implies. */
export function extract(value: unknown): { content: Content; type?: string } {
  if (typeof value !== "object" || value === null) {
    return { content: inMemory(() => encode(String(value))), type: "text/plain;charset=UTF-8" };
  }
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
    const bytes = viewOf(value).slice();
    return { content: inMemory(() => bytes.slice()) };
  }
  if (value instanceof URLSearchParams) {
    const text = value.toString();
    return { content: inMemory(() => encode(text)), type: "application/x-www-form-urlencoded;charset=UTF-8" };
  }
  if (value instanceof FormData) {
    const { blob, type } = encodeForm(value);
    return { content: inMemory(() => blob.bytes()), type };
  }
  if (value instanceof Blob) return { content: inMemory(() => value.bytes()), ...(value.type && { type: value.type }) };
  if (value instanceof ReadableStream) {
    if (value.locked) throw new TypeError("the body's stream is locked");
    return { content: streamed(value as ReadableStream<Uint8Array>) };
  }
  if (Symbol.asyncIterator in value) return { content: streamed(streamFrom(asBytes(value as AsyncIterable<unknown>))) };
  // eslint-disable-next-line @typescript-eslint/no-base-to-string -- the standard asks for it
  return extract(String(value));
}

export function streamed(stream: ReadableStream<Uint8Array>): Content {
  const readAll = async (): Promise<Bytes> => {
    const chunks: Uint8Array[] = [];
    const reader = stream.getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      if (!(next.value instanceof Uint8Array)) throw new TypeError("a body's stream must give Uint8Array chunks");
      chunks.push(next.value);
    }
    return concatenated(chunks);
  };
  return { readAll, stream: () => stream };
}

export function inMemory(readAll: () => Bytes | Promise<Bytes>): Content {
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const bytes = await readAll();
    if (bytes.length > 0) controller.enqueue(bytes);
    controller.close();
  };
  const content: Content = {
    readAll,
    stream: () => new ReadableStream({ pull }, { highWaterMark: 0 }),
    copy: () => content,
  };
  return content;
}

function viewOf(value: ArrayBuffer | ArrayBufferView): Uint8Array {
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
}

/** Node's streams may give text. */
async function* asBytes(chunks: AsyncIterable<unknown>): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) yield typeof chunk === "string" ? encode(chunk) : viewOf(chunk as ArrayBufferView);
}
