// undici speaks HTTP on sockets of its own, so this takes its place. The host makes the connections, and so a
// dispatcher has no effect.

import EventEmitter from "node:events";
import { Readable } from "node:stream";

import { Blob, File, FormData } from "../web/blob.ts";
import { fetch, Request, type RequestInit, Response } from "../web/fetch.ts";
import { Headers } from "../web/headers.ts";

interface Options extends RequestInit {
  origin?: string | URL;
  path?: string;
  query?: Record<string, string>;
  maxRedirections?: number;
}

async function request(target: string | URL, options: Options = {}): Promise<object> {
  const url = new URL(options.path ?? "", target);
  for (const [name, value] of Object.entries(options.query ?? {})) url.searchParams.append(name, value);
  const response = await fetch(url, {
    ...options,
    method: options.method ?? (options.body ? "PUT" : "GET"),
    // Unlike fetch, it gives text no content type.
    body: typeof options.body === "string" ? Buffer.from(options.body) : options.body,
    redirect: options.maxRedirections ? "follow" : "manual",
  });
  async function* chunks(): AsyncGenerator {
    yield* response.body ?? [];
  }
  const body = Object.assign(Readable.from(chunks(), { objectMode: false }), {
    text: () => response.text(),
    json: () => response.json(),
    blob: () => response.blob(),
    bytes: () => response.bytes(),
    arrayBuffer: () => response.arrayBuffer(),
    dump: async () => void (await response.bytes()),
  });
  const { status, statusText, headers } = response;
  return { statusCode: status, statusText, headers: Object.fromEntries(headers), trailers: {}, body };
}

class Dispatcher extends EventEmitter {
  readonly #origin: unknown;

  constructor(origin?: unknown) {
    super();
    this.#origin = origin;
  }

  request(options: Options): Promise<object> {
    return request(options.origin ?? String(this.#origin), options);
  }

  compose(): this {
    return this;
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  destroy(): Promise<void> {
    return Promise.resolve();
  }
}

let globalDispatcher = new Dispatcher();

const DISPATCHERS = ["Dispatcher", "Agent", "Client", "Pool", "ProxyAgent", "EnvHttpProxyAgent", "RetryAgent"];

export default {
  ...{ fetch, request, Request, Response, Headers, FormData, Blob, File },
  ...Object.fromEntries(DISPATCHERS.map((name) => [name, Dispatcher])),
  getGlobalDispatcher: () => globalDispatcher,
  setGlobalDispatcher: (dispatcher: Dispatcher) => void (globalDispatcher = dispatcher),
};
