import { AbortSignal } from "./abort.ts";
import { Body, contentFor, setContent, splitContent, takeContent } from "./body.ts";
import { Headers, type HeadersInit, TOKEN } from "./headers.ts";

type Redirect = "follow" | "manual" | "error";

/** The options that mean nothing outside a browser. They are only kept. */
const BROWSER_DEFAULTS = {
  cache: "default",
  credentials: "same-origin",
  destination: "",
  duplex: "half",
  integrity: "",
  keepalive: false,
  mode: "cors",
  referrer: "about:client",
  referrerPolicy: "",
};

export interface RequestInit extends Partial<typeof BROWSER_DEFAULTS> {
  method?: string | undefined;
  headers?: HeadersInit | undefined;
  body?: unknown;
  redirect?: Redirect | undefined;
  signal?: AbortSignal | null | undefined;
}

const STANDARD_METHOD = /^(GET|POST|PUT|DELETE|HEAD|OPTIONS)$/i;
const FORBIDDEN_METHOD = /^(CONNECT|TRACE|TRACK)$/i;

/** The signal that was given, if one was. */
export let signalOf: (request: Request) => AbortSignal | undefined;

export class Request extends Body {
  readonly #url: string;
  readonly #method: string;
  readonly #headers: Headers;
  readonly #redirect: Redirect;
  readonly #init: RequestInit;
  #signal: AbortSignal | undefined;

  static {
    signalOf = (request) => request.#signal;
    for (const [name, fallback] of Object.entries(BROWSER_DEFAULTS)) {
      const get = function (this: Request): unknown {
        return this.#init[name as keyof RequestInit] ?? fallback;
      };
      Object.defineProperty(this.prototype, name, { get, configurable: true });
    }
  }

  constructor(input: Request | URL | string, options?: RequestInit | null) {
    super();
    const init = options ?? {};
    const base = input instanceof Request ? input : undefined;
    this.#init = base ? { ...base.#init, ...init } : init;
    this.#url = base ? base.#url : checkedUrl(input as URL | string);
    this.#method = init.method === undefined ? (base?.method ?? "GET") : checkedMethod(String(init.method));
    this.#headers = new Headers(init.headers ?? base?.headers);
    this.#redirect = checkedRedirect(init.redirect ?? base?.redirect ?? "follow");
    this.#signal = init.signal === undefined ? base && base.#signal : (init.signal ?? undefined);
    const hasBody = init.body !== undefined && init.body !== null;
    const content = hasBody ? contentFor(init.body, this.#headers) : base && takeContent(base);
    if (!content) return;
    if (this.#method === "GET" || this.#method === "HEAD") {
      throw new TypeError("Request with GET/HEAD method cannot have body.");
    }
    setContent(this, content);
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get redirect(): Redirect {
    return this.#redirect;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= new AbortSignal());
  }

  get [Symbol.toStringTag](): string {
    return "Request";
  }

  clone(): Request {
    const init = { method: this.#method, headers: this.#headers, redirect: this.#redirect, signal: this.#signal };
    const clone = new Request(this.#url, { ...this.#init, ...init, body: undefined });
    setContent(clone, splitContent(this));
    return clone;
  }
}

function checkedUrl(input: URL | string): string {
  let url: URL;
  try {
    url = input instanceof URL ? input : new URL(input);
  } catch (cause) {
    throw new TypeError(`Failed to parse URL from ${String(input)}`, { cause });
  }
  if (url.username || url.password) {
    throw new TypeError("Request cannot be constructed from a URL that includes credentials");
  }
  return url.href;
}

function checkedMethod(method: string): string {
  if (STANDARD_METHOD.test(method)) return method.toUpperCase();
  if (!TOKEN.test(method) || FORBIDDEN_METHOD.test(method)) throw new TypeError(`fetch has no method '${method}'`);
  return method;
}

function checkedRedirect(redirect: string): Redirect {
  if (redirect === "follow" || redirect === "manual" || redirect === "error") return redirect;
  throw new TypeError(`redirect is "follow", "manual" or "error", not "${redirect}"`);
}
