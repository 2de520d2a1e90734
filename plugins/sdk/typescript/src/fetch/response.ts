import type { Head } from "berth:runtime/http@1.0.0";

import { Body, contentFor, setContent, splitContent } from "./body.ts";
import type { Content } from "./content.ts";
import { Headers, type HeadersInit, trustedHeaders } from "./headers.ts";
import { allowsBody, isRedirect, REASONS } from "./status.ts";

export interface ResponseInit {
  status?: number | undefined;
  statusText?: string | undefined;
  headers?: HeadersInit | undefined;
}

export let receivedResponse: (head: Head, redirected: boolean, content: Content | undefined) => Response;

export class Response extends Body {
  #status = 200;
  #statusText = "";
  #headers: Headers | undefined;
  #url = "";
  #redirected = false;
  #type: "default" | "basic" | "error" = "default";

  static {
    receivedResponse = (head, redirected, content) => {
      const response = new Response();
      response.#status = head.status;
      response.#statusText = REASONS[head.status] ?? "";
      response.#headers = trustedHeaders(head.headers);
      response.#url = head.url;
      response.#redirected = redirected;
      response.#type = "basic";
      setContent(response, content);
      return response;
    };
  }

  static error(): Response {
    const response = new Response();
    response.#status = 0;
    response.#type = "error";
    return response;
  }

  static redirect(url: URL | string, status = 302): Response {
    if (!isRedirect(status)) throw new RangeError(`${status} is not the status of a redirect`);
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }

  static json(data: unknown, init: ResponseInit = {}): Response {
    const text = JSON.stringify(data) as string | undefined;
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    const headers = new Headers(init.headers);
    if (!headers.has("content-type")) headers.append("content-type", "application/json");
    return new Response(text, { status: init.status, statusText: init.statusText, headers });
  }

  constructor(body?: unknown, init?: ResponseInit | null) {
    super();
    if (init) {
      this.#status = Math.trunc(init.status ?? 200);
      if (!(this.#status >= 200 && this.#status <= 599)) throw new RangeError("a status must be from 200 to 599");
      this.#statusText = String(init.statusText ?? "");
      this.#headers = new Headers(init.headers);
    }
    if (body === undefined || body === null) return;
    if (!allowsBody(this.#status)) throw new TypeError(`a response with status ${this.#status} cannot have a body`);
    setContent(this, contentFor(body, this.headers));
  }

  get status(): number {
    return this.#status;
  }

  get ok(): boolean {
    return this.#status >= 200 && this.#status <= 299;
  }

  get statusText(): string {
    return this.#statusText;
  }

  get headers(): Headers {
    return (this.#headers ??= new Headers());
  }

  get url(): string {
    return this.#url;
  }

  get redirected(): boolean {
    return this.#redirected;
  }

  get type(): string {
    return this.#type;
  }

  get [Symbol.toStringTag](): string {
    return "Response";
  }

  clone(): Response {
    const clone = new Response();
    clone.#status = this.#status;
    clone.#statusText = this.#statusText;
    clone.#headers = new Headers(this.#headers);
    clone.#url = this.#url;
    clone.#redirected = this.#redirected;
    clone.#type = this.#type;
    setContent(clone, splitContent(this));
    return clone;
  }
}
