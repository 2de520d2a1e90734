// fetch, Request and Response.

import type { Head } from "berth:runtime/http@1.0.0";

import { send } from "../engine/requests.ts";
import { STATUS_CODES } from "../node/http/status.ts";
import { Body, Download } from "./body.ts";
import { AbortSignal } from "./events.ts";
import { Headers, type HeadersInit } from "./headers.ts";

export interface RequestInit {
  method?: string;
  headers?: HeadersInit;
  body?: unknown;
  redirect?: string;
  signal?: AbortSignal | null;
}

const STANDARD_METHOD = /^(delete|get|head|options|post|put)$/i;
const WITHOUT_BODY = [101, 204, 205, 304];
const REDIRECTS = [301, 302, 303, 307, 308];

function parseUrl(input: unknown): string {
  try {
    return new URL(input as string).href;
  } catch (cause) {
    throw new TypeError(`Failed to parse URL from ${String(input)}`, { cause });
  }
}

export class Request extends Body {
  readonly #url: string;
  readonly #method: string;
  readonly #redirect: string;
  #signal: AbortSignal | null | undefined;

  constructor(input: unknown, init?: RequestInit | null) {
    const original = input instanceof Request ? input : undefined;
    // A framework's own Request may only inherit from this one's prototype.
    const isOwn: boolean = #url in (Object(original) as object);
    super(init?.body ?? (isOwn ? original : original?.body), new Headers(init?.headers ?? original?.headers));
    const method = init?.method ?? original?.method ?? "GET";
    this.#url = original?.url ?? parseUrl(input);
    this.#method = STANDARD_METHOD.test(method) ? method.toUpperCase() : method;
    this.#redirect = init?.redirect ?? original?.redirect ?? "follow";
    this.#signal = init?.signal ?? original?.signal;
    if ((init?.body ?? null) !== null && (this.#method === "GET" || this.#method === "HEAD")) {
      throw new TypeError("Request with GET/HEAD method cannot have body.");
    }
  }

  get [Symbol.toStringTag](): string {
    return "Request";
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get redirect(): string {
    return this.#redirect;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= new AbortSignal());
  }

  clone(): Request {
    return new Request(this);
  }
}

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

export class Response extends Body {
  readonly #status: number;
  readonly #statusText: string;
  #url = "";
  #isRedirected = false;

  constructor(body?: unknown, init?: ResponseInit | null) {
    super(body, new Headers(init?.headers));
    this.#status = init?.status ?? 200;
    this.#statusText = init?.statusText ?? "";
  }

  static json(data: unknown, init?: ResponseInit): Response {
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(data), { status: init?.status, statusText: init?.statusText, headers });
  }

  static redirect(url: unknown, status = 302): Response {
    return new Response(null, { status, headers: { location: parseUrl(url) } });
  }

  static error(): Response {
    return new Response(null, { status: 0 });
  }

  static received(request: Request, { status, url, headers }: Head, download: Download): Response {
    const hasBody = request.method !== "HEAD" && !WITHOUT_BODY.includes(status);
    const response = new Response(hasBody ? download : null, { status, statusText: STATUS_CODES[status], headers });
    response.#url = url;
    response.#isRedirected = url.split("#")[0] !== request.url.split("#")[0];
    return response;
  }

  get [Symbol.toStringTag](): string {
    return "Response";
  }

  get status(): number {
    return this.#status;
  }

  get statusText(): string {
    return this.#statusText;
  }

  get ok(): boolean {
    return this.#status >= 200 && this.#status < 300;
  }

  get url(): string {
    return this.#url;
  }

  get redirected(): boolean {
    return this.#isRedirected;
  }

  get type(): string {
    if (this.#status === 0) return "error";
    return this.#url ? "basic" : "default";
  }

  clone(): Response {
    const copy = new Response(this, this);
    copy.#url = this.#url;
    copy.#isRedirected = this.#isRedirected;
    return copy;
  }
}

/** Node says only "fetch failed". Servers rarely print the cause, and a denial names the setting that is needed. */
function networkError(cause: Error & { code?: string }): TypeError {
  return new TypeError(cause.code === "EACCES" ? `fetch failed: ${cause.message}` : "fetch failed", { cause });
}

function transmit(request: Request, body: Uint8Array): Promise<Response> {
  return new Promise((resolve, reject: (reason: unknown) => void) => {
    const { method, url, redirect, signal } = request;
    signal.throwIfAborted();
    const download = new Download();
    const fail = (error: unknown): void => {
      download.cancel();
      download.fail(error);
      reject(error);
    };
    const onAbort = (): void => fail(signal.reason);
    const headers = [...request.headers];
    const cancel = send(
      { method, url, headers, body, followRedirects: redirect === "follow", decompress: true, timeoutMs: null },
      {
        onHead(head) {
          const isRefused = redirect === "error" && REDIRECTS.includes(head.status);
          if (isRefused) fail(networkError(new Error("unexpected redirect")));
          else resolve(Response.received(request, head, download));
        },
        onData: (bytes) => download.push(bytes),
        onEnd() {
          signal.removeEventListener("abort", onAbort);
          download.end();
        },
        onError: (error) => fail(networkError(error)),
      },
    );
    download.cancel = () => {
      signal.removeEventListener("abort", onAbort);
      cancel();
    };
    signal.addEventListener("abort", onAbort);
  });
}

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const body = Body.take(request);
  return transmit(request, body instanceof Uint8Array ? body : await body);
}
