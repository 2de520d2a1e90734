// The two halves of an exchange, for both the client and the server.

import { Readable, Writable } from "node:stream";

import { Socket } from "../net.ts";

export type HeaderValue = string | number | string[];
export type HeaderList = [string, string][];

export function validateHeaderName(name: string): void {
  if (/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return;
  const error = new TypeError(`Header name must be a valid HTTP token ["${name}"]`);
  throw Object.assign(error, { code: "ERR_INVALID_HTTP_TOKEN" });
}

export function validateHeaderValue(name: string, value: HeaderValue | undefined): void {
  if (value === undefined) {
    const error = new TypeError(`Invalid value "undefined" for header "${name}"`);
    throw Object.assign(error, { code: "ERR_HTTP_INVALID_HEADER_VALUE" });
  }
  if (/[^\t\x20-\x7e\x80-\xff]/.test(String(value))) {
    throw Object.assign(new TypeError(`Invalid character in header content ["${name}"]`), { code: "ERR_INVALID_CHAR" });
  }
}

export class IncomingMessage extends Readable {
  socket: Socket;
  connection: Socket;
  httpVersion = "1.1";
  httpVersionMajor = 1;
  httpVersionMinor = 1;
  headers: Record<string, string | string[]> = {};
  rawHeaders: string[] = [];
  trailers = {};
  rawTrailers = [];
  complete = false;
  aborted = false;

  constructor(socket = new Socket(), headers: HeaderList = []) {
    super();
    this.socket = socket;
    this.connection = socket;
    for (const [name, value] of headers) {
      this.rawHeaders.push(name, value);
      const earlier = Object.hasOwn(this.headers, name) ? this.headers[name] : undefined;
      if (name === "set-cookie") this.headers[name] = [...(earlier ?? []), value];
      else this.headers[name] = earlier === undefined ? value : `${String(earlier)}, ${value}`;
    }
  }

  setTimeout(milliseconds: number, onTimeout?: () => void): this {
    this.socket.setTimeout(milliseconds, onTimeout);
    return this;
  }

  override _read(): void {}
}

export class OutgoingMessage extends Writable {
  socket = new Socket();
  connection = this.socket;
  headersSent = false;
  /** By the name in lower case. */
  readonly #headers = new Map<string, [string, HeaderValue]>();

  get finished(): boolean {
    return this.writableEnded;
  }

  setHeader(name: string, value: HeaderValue): this {
    if (this.headersSent) {
      const error = new Error("Cannot set headers after they are sent to the client");
      throw Object.assign(error, { code: "ERR_HTTP_HEADERS_SENT" });
    }
    validateHeaderName(name);
    validateHeaderValue(name, value);
    this.#headers.set(name.toLowerCase(), [name, value]);
    return this;
  }

  /** Takes an object, a Map or Headers, a list of pairs, or a flat list of names and values. */
  setHeaders(headers: object): this {
    if (Array.isArray(headers)) {
      const flat = (Array.isArray(headers[0]) ? headers.flat() : headers) as string[];
      for (let i = 0; i < flat.length; i += 2) this.appendHeader(flat[i]!, flat[i + 1]!);
      return this;
    }
    const entries = Symbol.iterator in headers ? (headers as Map<string, HeaderValue>) : Object.entries(headers);
    for (const [name, value] of entries) this.setHeader(name, value as HeaderValue);
    return this;
  }

  appendHeader(name: string, value: HeaderValue): this {
    const earlier = this.getHeader(name);
    return this.setHeader(name, earlier === undefined ? value : [earlier, value].flat().map(String));
  }

  getHeader(name: string): HeaderValue | undefined {
    return this.#headers.get(name.toLowerCase())?.[1];
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(name.toLowerCase());
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  getRawHeaderNames(): string[] {
    return [...this.#headers.values()].map(([name]) => name);
  }

  getHeaders(): Record<string, HeaderValue> {
    return Object.fromEntries([...this.#headers].map(([name, [, value]]) => [name, value]));
  }

  headerList(): HeaderList {
    const list: HeaderList = [];
    for (const [name, value] of this.#headers.values()) {
      if (Array.isArray(value)) for (const item of value) list.push([name, String(item)]);
      else list.push([name, String(value)]);
    }
    return list;
  }

  setTimeout(milliseconds: number, onTimeout?: () => void): this {
    this.socket.setTimeout(milliseconds);
    return onTimeout ? this.once("timeout", onTimeout) : this;
  }
}
