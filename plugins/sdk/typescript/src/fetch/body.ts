// What `Request` and `Response` share.

import { type Bytes, decode, free } from "./bytes.ts";
import { type Content, extract, streamed } from "./content.ts";
import type { Headers } from "./headers.ts";
import { decodeForm } from "./multipart.ts";

/** Uses the body up, and returns it. */
export let takeContent: (body: Body) => Content | undefined;
/** Returns a second body with the same bytes. */
export let splitContent: (body: Body) => Content | undefined;
export let setContent: (body: Body, content: Content | undefined) => void;

export abstract class Body {
  #content: Content | undefined;
  #stream: ReadableStream<Uint8Array> | undefined;
  #isTaken = false;

  static {
    takeContent = (body) => body.#take();
    splitContent = (body) => body.#split();
    setContent = (body, content) => (body.#content = content);
  }

  abstract get headers(): Headers;

  get body(): ReadableStream<Uint8Array> | null {
    if (!this.#content) return null;
    return (this.#stream ??= this.#isTaken ? lockedStream() : this.#content.stream());
  }

  get bodyUsed(): boolean {
    return this.#isTaken || this.#stream?.locked === true;
  }

  async bytes(): Promise<Bytes> {
    return this.#readAll();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.#readAll()).buffer;
  }

  async text(): Promise<string> {
    return toText(await this.#readAll());
  }

  async json(): Promise<unknown> {
    return JSON.parse(toText(await this.#readAll()));
  }

  async blob(): Promise<Blob> {
    return new Blob([await this.#readAll()], { type: this.headers.get("content-type") ?? "" });
  }

  async formData(): Promise<FormData> {
    return decodeForm(await this.#readAll(), this.headers.get("content-type") ?? "");
  }

  #readAll(): Bytes | Promise<Bytes> {
    return this.#take()?.readAll() ?? new Uint8Array();
  }

  #take(): Content | undefined {
    const content = this.#unused();
    if (content) this.#isTaken = true;
    return content;
  }

  #split(): Content | undefined {
    const content = this.#unused();
    if (!content) return undefined;
    if (content.copy) return content.copy();
    const [mine, other] = content.stream().tee();
    this.#content = streamed(mine);
    this.#stream = undefined;
    return streamed(other);
  }

  #unused(): Content | undefined {
    if (this.bodyUsed) throw new TypeError("Body is unusable: Body has already been read");
    return this.#stream ? streamed(this.#stream) : this.#content;
  }
}

/** Makes a body of a value, and gives the headers its type if they have none. */
export function contentFor(value: unknown, headers: Headers): Content {
  const { content, type } = extract(value);
  if (type !== undefined && !headers.has("content-type")) headers.append("content-type", type);
  return content;
}

function toText(bytes: Bytes): string {
  const text = decode(bytes);
  free(bytes);
  return text;
}

function lockedStream(): ReadableStream<Uint8Array> {
  const stream = new ReadableStream<Uint8Array>();
  stream.getReader();
  return stream;
}
