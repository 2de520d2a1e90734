// The parts of the Streams standard that the engine lacks.

export function streamFrom<T>(source: AsyncIterable<T> | Iterable<T>): ReadableStream<T> {
  const iterator = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  const underlying: UnderlyingDefaultSource<T> = {
    async pull(controller) {
      const next = await iterator.next();
      if (next.done) controller.close();
      else controller.enqueue(await next.value);
    },
    async cancel(reason) {
      await iterator.return?.(reason);
    },
  };
  return new ReadableStream(underlying, { highWaterMark: 0 });
}

/** `for await` over a stream. */
export async function* values<T>(this: ReadableStream<T>, { preventCancel = false } = {}): AsyncGenerator<T> {
  const reader = this.getReader();
  let isLeftEarly = false;
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      isLeftEarly = true;
      yield next.value;
      isLeftEarly = false;
    }
  } finally {
    if (isLeftEarly && !preventCancel) await reader.cancel();
    reader.releaseLock();
  }
}

export class TextDecoderStream {
  readonly encoding: string;
  readonly readable: ReadableStream<string>;
  readonly writable: WritableStream<BufferSource>;

  constructor(label?: string, options?: TextDecoderOptions) {
    const decoder = new TextDecoder(label, options);
    const pass = (text: string, controller: TransformStreamDefaultController<string>): void => {
      if (text !== "") controller.enqueue(text);
    };
    const stream = new TransformStream<BufferSource, string>({
      transform: (chunk, controller) => pass(decoder.decode(chunk, { stream: true }), controller),
      flush: (controller) => pass(decoder.decode(), controller),
    });
    this.encoding = decoder.encoding;
    this.readable = stream.readable;
    this.writable = stream.writable;
  }
}

export class TextEncoderStream {
  readonly encoding = "utf-8";
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<string>;

  constructor() {
    const encoder = new TextEncoder();
    // A chunk may end between the halves of a surrogate pair.
    let held = "";
    const stream = new TransformStream<string, Uint8Array>({
      transform(chunk, controller) {
        const text = held + chunk;
        held = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        if (text !== held) controller.enqueue(encoder.encode(text.slice(0, text.length - held.length)));
      },
      flush(controller) {
        if (held !== "") controller.enqueue(encoder.encode(held));
      },
    });
    this.readable = stream.readable;
    this.writable = stream.writable;
  }
}
