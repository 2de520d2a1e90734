// `http.request`, over the host's client. The host makes the connection, so agents and TLS options have no effect.

import EventEmitter from "node:events";

import type { Head } from "berth:runtime/http@1.0.0";

import { nextTick } from "../../engine/jobs.ts";
import { send } from "../../engine/requests.ts";
import { concat } from "../../engine/text.ts";
import { unavailableError } from "../../engine/unavailable.ts";
import { toBuffer } from "../buffer.ts";
import { abortError } from "../events.ts";
import url from "../url.ts";
import { IncomingMessage, OutgoingMessage } from "./messages.ts";
import { STATUS_CODES } from "./status.ts";

interface Options {
  protocol?: string | null;
  host?: string | null;
  hostname?: string | null;
  port?: string | number | null;
  path?: string | null;
  method?: string;
  headers?: object;
  auth?: string | null;
  timeout?: number;
  signal?: AbortSignal;
  socketPath?: string;
}

export class ClientRequest extends OutgoingMessage {
  method: string;
  protocol: string;
  host: string;
  path: string;
  aborted = false;
  reusedSocket = false;
  res: IncomingMessage | undefined;
  readonly #origin: string;
  readonly #chunks: Uint8Array[] = [];
  #cancel: (() => void) | undefined;

  constructor(options: Options) {
    // It closes when its response has ended, and not when it has been written.
    super({ autoDestroy: false });
    if (options.socketPath) throw unavailableError("A Unix socket");
    this.method = options.method?.toUpperCase() ?? "GET";
    this.protocol = options.protocol ?? "http:";
    this.host = options.hostname || options.host || "localhost";
    this.path = options.path || "/";
    const host = /^[^[].*:.*:|^::/.test(this.host) ? `[${this.host}]` : this.host;
    this.#origin = `${this.protocol}//${host}${options.port ? `:${options.port}` : ""}`;
    if (options.headers) this.setHeaders(options.headers);
    if (options.auth && !this.hasHeader("authorization")) {
      this.setHeader("Authorization", `Basic ${Buffer.from(options.auth).toString("base64")}`);
    }
    this.socket.on("timeout", () => this.emit("timeout"));
    this.socket.on("close", () => this.destroy());
    if (options.timeout) this.setTimeout(options.timeout);
    if (options.signal) this.#watch(options.signal);
    nextTick(() => this.emit("socket", this.socket));
  }

  #watch(signal: AbortSignal): void {
    const onAbort = (): void => void this.destroy(abortError(signal));
    if (signal.aborted) return nextTick(onAbort);
    signal.addEventListener("abort", onAbort);
    this.once("close", () => signal.removeEventListener("abort", onAbort));
  }

  abort(): void {
    if (this.aborted) return;
    this.aborted = true;
    nextTick(() => this.emit("abort"));
    this.destroy();
  }

  flushHeaders(): void {}

  setNoDelay(): void {}

  setSocketKeepAlive(): void {}

  override _write(chunk: Buffer, _encoding: unknown, done: () => void): void {
    this.#chunks.push(chunk);
    done();
  }

  override _final(done: () => void): void {
    this.headersSent = true;
    const request = {
      method: this.method,
      // A client that has been told of a proxy puts the whole URL in the path.
      url: this.path.startsWith("/") ? this.#origin + this.path : this.path,
      headers: this.headerList(),
      body: concat(this.#chunks.splice(0)),
      followRedirects: false,
      decompress: true,
      timeoutMs: null,
    };
    this.#cancel = send(request, {
      onHead: (head) => this.#respond(head),
      onData: (bytes) => {
        this.socket.noteActivity();
        this.res!.push(toBuffer(bytes));
      },
      onEnd: () => {
        this.socket.setTimeout(0);
        this.res!.complete = true;
        this.res!.push(null);
      },
      onError: (error) => this.destroy(error),
    });
    done();
  }

  #respond({ status, headers }: Head): void {
    const response = new IncomingMessage(this.socket, headers);
    this.res = Object.assign(response, { statusCode: status, statusMessage: STATUS_CODES[status] ?? "", req: this });
    this.socket.noteActivity();
    response.on("close", () => this.destroy());
    if (!this.emit("response", response)) response.resume();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#cancel?.();
    this.socket.setTimeout(0);
    const response = this.res;
    const reset = (message: string): Error => error ?? Object.assign(new Error(message), { code: "ECONNRESET" });
    if (!response) return done(this.aborted ? error : reset("socket hang up"));
    if (!response.complete && !response.destroyed) {
      response.aborted = true;
      response.emit("aborted");
      response.destroy(response.listenerCount("error") > 0 ? reset("aborted") : undefined);
    }
    done(this.listenerCount("error") > 0 ? error : null);
  }
}

export function clientFor(protocol: string, defaultPort: number): object {
  // A plain function, because older agents call it on themselves.
  function Agent(this: EventEmitter | undefined, options: object = {}): unknown {
    const agent = this instanceof Agent ? this : (Object.create(Agent.prototype as object) as object);
    const unused = { sockets: {}, freeSockets: {}, requests: {}, maxSockets: Infinity };
    return Object.assign(agent, { options, protocol, defaultPort, ...unused });
  }
  Object.setPrototypeOf(Agent.prototype, EventEmitter.prototype);
  Object.assign(Agent.prototype, { destroy() {} });

  function request(...args: unknown[]): ClientRequest {
    const onResponse = typeof args.at(-1) === "function" ? (args.pop() as () => void) : undefined;
    const [first, second] = args;
    const target = typeof first === "string" || first instanceof URL ? url.urlToHttpOptions(new URL(first)) : first;
    const options: Options = { ...(target as Options), ...(second as Options) };
    const started = new ClientRequest({ ...options, protocol: options.protocol ?? protocol });
    return onResponse ? started.once("response", onResponse) : started;
  }

  const get = (...args: unknown[]): ClientRequest => request(...args).end();
  return { Agent, globalAgent: Agent.call(undefined), request, get };
}
