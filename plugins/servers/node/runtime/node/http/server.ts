// `http.createServer`, in memory. Its one client is mcp/http.ts.

import EventEmitter from "node:events";

import { nextTick } from "../../engine/jobs.ts";
import type { Receiver } from "../../engine/requests.ts";
import { type HeaderList, IncomingMessage, OutgoingMessage } from "./messages.ts";
import { STATUS_CODES } from "./status.ts";

/** Given to a server that asks for any free port. */
const ANY_PORT = 49153;

/** In the order in which they began to listen. */
export const listening = new Set<Server>();

export class ServerResponse extends OutgoingMessage {
  statusCode = 200;
  statusMessage: string | undefined;
  req: IncomingMessage;
  readonly #client: Receiver | undefined;

  constructor(request: IncomingMessage, client?: Receiver) {
    super({ highWaterMark: 1 << 30 });
    this.req = request;
    this.#client = client;
  }

  writeHead(status: number, message?: string | object, headers?: object): this {
    this.statusCode = status;
    this.statusMessage = typeof message === "string" ? message : STATUS_CODES[status];
    const given = typeof message === "object" ? message : headers;
    if (given) this.setHeaders(given);
    this.headersSent = true;
    const list = this.headerList().map(([name, value]): [string, string] => [name.toLowerCase(), value]);
    this.#client?.onHead({ status, url: "", headers: list });
    return this;
  }

  /** Middleware replaces `writeHead`, and expects this to call it. */
  _implicitHeader(): void {
    this.writeHead(this.statusCode);
  }

  flushHeaders(): void {
    if (!this.headersSent) this._implicitHeader();
  }

  override _write(chunk: Buffer, _encoding: unknown, done: () => void): void {
    this.flushHeaders();
    this.#client?.onData(chunk);
    done();
  }

  override _final(done: () => void): void {
    this.flushHeaders();
    this.#client?.onEnd();
    done();
  }

  override _destroy(error: Error | null, done: () => void): void {
    if (!this.writableEnded) this.#client?.onError(error ?? new Error("the server closed the connection"));
    done();
  }
}

export class Server extends EventEmitter {
  port = 0;

  constructor(...args: unknown[]) {
    super();
    const onRequest = args.find((arg) => typeof arg === "function");
    if (onRequest) this.on("request", onRequest as () => void);
  }

  get listening(): boolean {
    return listening.has(this);
  }

  listen(...args: unknown[]): this {
    const [where] = args;
    this.port = Number(typeof where === "object" ? (where as { port?: unknown } | null)?.port : where) || ANY_PORT;
    if (typeof args.at(-1) === "function") this.once("listening", args.at(-1) as () => void);
    listening.add(this);
    nextTick(() => this.emit("listening"));
    return this;
  }

  address(): object | null {
    return this.listening ? { address: "127.0.0.1", family: "IPv4", port: this.port } : null;
  }

  close(onClosed?: () => void): this {
    listening.delete(this);
    if (onClosed) this.once("close", onClosed);
    nextTick(() => this.emit("close"));
    return this;
  }

  /** Hands the server a request. Header names are in lower case. */
  accept(method: string, url: string, headers: HeaderList, body: Buffer, client: Receiver): void {
    const request = new IncomingMessage(undefined, [["host", `localhost:${this.port}`], ...headers]);
    Object.assign(request, { method, url, complete: true });
    request.socket.localPort = this.port;
    if (body.length > 0) request.push(body);
    request.push(null);
    const response = new ServerResponse(request, client);
    response.socket = request.socket;
    response.connection = request.socket;
    this.emit("request", request, response);
  }

  // There are no connections to keep or to close.

  setTimeout(): this {
    return this;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }

  closeAllConnections(): void {}

  closeIdleConnections(): void {}
}
