// The body of a Request or a Response. A ReadableStream is costly, so one is made only if `body` is read.

import { concat, decodeUtf8 } from "../engine/text.ts";
import { Blob, bytesOf, FormData, toMultipart } from "./blob.ts";
import type { Headers } from "./headers.ts";

/** A body that is arriving from the host. */
export class Download {
  #chunks: Uint8Array[] = [];
  #isComplete = false;
  #failure: { error: unknown } | undefined;
  #wake: ((value?: unknown) => void) | undefined;
  cancel = (): void => {};

  push(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.#wake?.();
  }

  end(): void {
    this.#isComplete = true;
    this.#wake?.();
  }

  fail(error: unknown): void {
    this.#failure = { error };
    this.end();
  }

  async whole(): Promise<Uint8Array> {
    while (!this.#isComplete) await new Promise((resolve) => (this.#wake = resolve));
    if (this.#failure) throw this.#failure.error;
    return concat(this.#chunks.splice(0));
  }

  stream(): ReadableStream<Uint8Array> {
    return new ReadableStream({
      pull: async (controller) => {
        if (this.#chunks.length === 0 && !this.#isComplete) await new Promise((resolve) => (this.#wake = resolve));
        if (this.#chunks.length > 0) controller.enqueue(concat(this.#chunks.splice(0)));
        else if (this.#failure) controller.error(this.#failure.error);
        else controller.close();
      },
      cancel: () => this.cancel(),
    });
  }
}

type Source = Uint8Array | Download | ReadableStream<Uint8Array> | null;

function extract(body: unknown): { source: Source; type?: string } {
  if (body === null || body === undefined) return { source: null };
  if (typeof body === "string") return { source: bytesOf(body), type: "text/plain;charset=UTF-8" };
  if (body instanceof Download) return { source: body };
  if (body instanceof Blob) return { source: bytesOf(body), type: body.type };
  if (ArrayBuffer.isView(body) || body instanceof ArrayBuffer) return { source: new Uint8Array(bytesOf(body)) };
  if (body instanceof FormData) {
    const { bytes, type } = toMultipart(body);
    return { source: bytes, type };
  }
  if (body instanceof URLSearchParams) {
    return { source: bytesOf(body), type: "application/x-www-form-urlencoded;charset=UTF-8" };
  }
  if (body instanceof ReadableStream) return { source: body };
  if (Symbol.asyncIterator in Object(body)) return { source: ReadableStream.from(body as AsyncIterable<Uint8Array>) };
  return { source: bytesOf(body), type: "text/plain;charset=UTF-8" };
}

async function readStream(stream: ReadableStream<Uint8Array>): Promise<Uint8Array> {
  const reader = stream.getReader();
  const chunks: Uint8Array[] = [];
  for (let step = await reader.read(); !step.done; step = await reader.read()) chunks.push(bytesOf(step.value));
  return concat(chunks);
}

function decode(bytes: Uint8Array): string {
  const text = decodeUtf8(bytes);
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

export class Body {
  #source: Source;
  readonly #headers: Headers;
  #isUsed = false;

  /** `body` may be another Body, which then keeps a copy. */
  constructor(body: unknown, headers: Headers) {
    this.#headers = headers;
    const isBody = typeof body === "object" && body !== null && #source in body;
    const { source, type = "" } = isBody ? { source: body.#copy() } : extract(body);
    this.#source = source;
    if (type && !headers.has("content-type")) headers.set("content-type", type);
  }

  /** The bytes to send. They come at once if they are there, so that requests start in the order of their calls. */
  static take(body: Body): Uint8Array | Promise<Uint8Array> {
    if (body.#source === null) return new Uint8Array();
    return body.#source instanceof Uint8Array ? body.#source : body.#consume();
  }

  get headers(): Headers {
    return this.#headers;
  }

  get body(): ReadableStream<Uint8Array> | null {
    if (this.#source instanceof Uint8Array) this.#source = ReadableStream.from([this.#source]);
    else if (this.#source instanceof Download) this.#source = this.#source.stream();
    return this.#source;
  }

  get bodyUsed(): boolean {
    return this.#isUsed;
  }

  text(): Promise<string> {
    return this.#consume().then(decode);
  }

  json(): Promise<unknown> {
    return this.#consume().then((bytes): unknown => JSON.parse(decode(bytes)));
  }

  bytes(): Promise<Uint8Array<ArrayBuffer>> {
    return this.#consume().then((bytes) => new Uint8Array(bytes));
  }

  arrayBuffer(): Promise<ArrayBuffer> {
    return this.#consume().then((bytes) => new Uint8Array(bytes).buffer);
  }

  blob(): Promise<Blob> {
    return this.#consume().then((bytes) => new Blob([bytes], { type: this.#headers.get("content-type") ?? "" }));
  }

  async formData(): Promise<FormData> {
    if (!this.#headers.get("content-type")?.startsWith("application/x-www-form-urlencoded")) {
      throw new TypeError("In a berth plugin, formData() reads only application/x-www-form-urlencoded");
    }
    const form = new FormData();
    for (const [name, value] of new URLSearchParams(await this.text())) form.append(name, value);
    return form;
  }

  #consume(): Promise<Uint8Array> {
    const source = this.#source;
    if (source === null) return Promise.resolve(new Uint8Array());
    if (this.#isUsed) return Promise.reject(new TypeError("Body is unusable: Body has already been read"));
    this.#isUsed = true;
    if (source instanceof Uint8Array) return Promise.resolve(source);
    return source instanceof Download ? source.whole() : readStream(source);
  }

  #copy(): Source {
    if (this.#isUsed) throw new TypeError("Body has already been consumed.");
    if (this.#source === null || this.#source instanceof Uint8Array) return this.#source;
    const [kept, copy] = this.body!.tee();
    this.#source = kept;
    return copy;
  }
}
