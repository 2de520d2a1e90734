// The client of node:http and node:https over `fetch`. The host makes the connections, so agents and TLS options have
// no effect.

import { Buffer } from "node:buffer";
import type { RequestOptions } from "node:http";
import { Readable, Writable } from "node:stream";

type Done = (error?: Error | null) => void;
type HeaderValue = string | number | readonly string[];
type Listener = (response: IncomingMessage) => void;

export class IncomingMessage extends Readable {
  readonly httpVersion = "1.1";
  readonly statusCode: number;
  readonly statusMessage: string;
  readonly headers: Record<string, string | string[]> = {};
  readonly rawHeaders: string[] = [];
  complete = false;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  readonly #onProgress: () => void;

  constructor(response: Response, onProgress: () => void) {
    super();
    this.statusCode = response.status;
    this.statusMessage = response.statusText;
    response.headers.forEach((value, name) => {
      this.headers[name] = name === "set-cookie" ? response.headers.getSetCookie() : value;
      this.rawHeaders.push(name, value);
    });
    this.#reader = response.body?.getReader();
    this.#onProgress = onProgress;
  }

  override _read(): void {
    const pass = (chunk: Uint8Array | undefined): void => {
      this.#onProgress();
      this.complete = !chunk;
      this.push(chunk ? Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length) : null);
    };
    if (!this.#reader) return pass(undefined);
    this.#reader.read().then(
      ({ value }) => pass(value),
      (error: unknown) => this.destroy(causeOf(error)),
    );
  }

  /** As in Node, a failure that nothing listens for is not thrown. */
  override _destroy(error: Error | null, done: Done): void {
    done(this.listenerCount("error") > 0 ? error : null);
  }
}

export class ClientRequest extends Writable {
  readonly method: string;
  readonly #url: string;
  readonly #headers = new Map<string, HeaderValue>();
  readonly #chunks: Uint8Array<ArrayBuffer>[] = [];
  readonly #controller = new AbortController();
  #response: IncomingMessage | undefined;
  #timeoutMs = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(options: RequestOptions) {
    // The request lasts until its response has been read, not only until it has been written.
    super({ autoDestroy: false, signal: options.signal });
    const { protocol, hostname, host, port, path, auth } = options;
    const name = hostname ?? host ?? "localhost";
    const bracketed = /^[^[].*:.*:|^::/.test(name) ? `[${name}]` : name;
    this.#url = `${protocol}//${bracketed}${port ? `:${port}` : ""}${path ?? "/"}`;
    this.method = options.method?.toUpperCase() ?? "GET";
    if (auth) this.setHeader("authorization", `Basic ${Buffer.from(auth).toString("base64")}`);
    for (const [key, value] of Object.entries(options.headers ?? {})) {
      if (value !== undefined) this.setHeader(key, value);
    }
    if (options.timeout) this.setTimeout(options.timeout);
  }

  setHeader(name: string, value: HeaderValue): this {
    this.#headers.set(name.toLowerCase(), value);
    return this;
  }

  getHeader(name: string): HeaderValue | undefined {
    return this.#headers.get(name.toLowerCase());
  }

  getHeaders(): Record<string, HeaderValue> {
    return Object.fromEntries(this.#headers);
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(name.toLowerCase());
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  /** Emits `timeout` after so long without news. It does not end the request. */
  setTimeout(ms: number, listener?: () => void): this {
    if (listener) this.once("timeout", listener);
    this.#timeoutMs = ms;
    this.#restartTimer();
    return this;
  }

  setNoDelay(): void {}

  setSocketKeepAlive(): void {}

  flushHeaders(): void {}

  abort(): void {
    this.destroy();
  }

  override _write(chunk: Uint8Array<ArrayBuffer>, _encoding: string, done: Done): void {
    this.#chunks.push(chunk);
    done();
  }

  override _final(done: Done): void {
    const headers = [...this.#headers].flatMap(([name, values]) =>
      [values].flat().map((value): [string, string] => [name, String(value)]),
    );
    const body = this.#chunks.some((chunk) => chunk.length > 0) ? Buffer.concat(this.#chunks) : null;
    const { signal } = this.#controller;
    fetch(this.#url, { method: this.method, headers, body, redirect: "manual", signal }).then(
      (response) => this.#receive(response),
      (error: unknown) => this.destroy(causeOf(error)),
    );
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    clearTimeout(this.#timer);
    const reset = Object.assign(new Error(this.#response ? "aborted" : "socket hang up"), { code: "ECONNRESET" });
    this.#controller.abort(reset);
    done(error ?? (this.#response ? null : reset));
  }

  #receive(response: Response): void {
    this.#restartTimer();
    this.#response = new IncomingMessage(response, () => this.#restartTimer());
    this.#response.on("close", () => this.destroy());
    if (!this.emit("response", this.#response)) this.#response.resume();
  }

  #restartTimer(): void {
    clearTimeout(this.#timer);
    if (this.#timeoutMs > 0 && !this.destroyed) this.#timer = setTimeout(() => this.emit("timeout"), this.#timeoutMs);
  }
}

/** `request` and `get` take a URL, options or both, and then perhaps a listener. */
export function client(protocol: string): Record<"request" | "get", (...args: unknown[]) => ClientRequest> {
  const request = (...args: unknown[]): ClientRequest => {
    const listener = typeof args.at(-1) === "function" ? (args.pop() as Listener) : undefined;
    const parts = args.map((arg) => (typeof arg === "string" || arg instanceof URL ? optionsOf(new URL(arg)) : arg));
    const options = Object.assign({}, ...parts) as RequestOptions;
    const outgoing = new ClientRequest({ ...options, protocol: options.protocol ?? protocol });
    return listener ? outgoing.once("response", listener) : outgoing;
  };
  return { request, get: (...args) => request(...args).end() };
}

function optionsOf({ protocol, hostname, port, pathname, search, username, password }: URL): RequestOptions {
  const auth = username || password ? decodeURIComponent(`${username}:${password}`) : undefined;
  return { protocol, hostname, port, path: pathname + search, auth };
}

/** `fetch` wraps the error that has the code. */
function causeOf(error: unknown): Error {
  return error instanceof TypeError && error.cause instanceof Error ? error.cause : (error as Error);
}
