// There are no sockets. What is here lets HTTP libraries load, and watch the connection that they think they have.

import { Duplex } from "node:stream";

import { timers } from "../engine/timers.ts";
import { unavailableError } from "../engine/unavailable.ts";

export class Socket extends Duplex {
  remoteAddress = "127.0.0.1";
  remoteFamily = "IPv4";
  remotePort = 49152;
  localAddress = "127.0.0.1";
  localPort = 80;
  connecting = false;
  bytesRead = 0;
  bytesWritten = 0;
  timeout = 0;
  #timer: ReturnType<typeof timers.setTimeout> | undefined;

  connect(): never {
    throw unavailableError("A TCP connection");
  }

  /** As on a real socket, `timeout` is emitted after this long without activity. */
  setTimeout(milliseconds: number, onTimeout?: () => void): this {
    this.timeout = milliseconds;
    this.#timer?.close();
    this.#timer = milliseconds > 0 ? timers.setTimeout(() => this.emit("timeout"), milliseconds).unref() : undefined;
    if (onTimeout) this.once("timeout", onTimeout);
    return this;
  }

  noteActivity(): void {
    this.#timer?.refresh();
  }

  address(): object {
    return { address: this.localAddress, family: "IPv4", port: this.localPort };
  }

  setKeepAlive(): this {
    return this;
  }

  setNoDelay(): this {
    return this;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }

  override _read(): void {}

  override _write(_chunk: unknown, _encoding: unknown, done: (error: Error) => void): void {
    done(unavailableError("A TCP connection"));
  }
}

class TLSSocket extends Socket {
  encrypted = true;
  /** HTTP/2 clients take a class from here while they load. */
  _handle = { _parentWrap: this };
}

function isIPv4(text: string): boolean {
  return /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/.test(text);
}

function isIPv6(text: string): boolean {
  return /^[\da-f.]*:[\da-f:.]+(%[\w.-]+)?$/i.test(text) && URL.canParse(`http://[${text.split("%")[0]}]`);
}

function isIP(text: string): number {
  if (isIPv4(text)) return 4;
  return isIPv6(text) ? 6 : 0;
}

// The host makes the connections, so settings for them have no effect.
export const tls = { TLSSocket, rootCertificates: [], createSecureContext: () => ({}) };
export const dns = { setDefaultResultOrder: () => {} };

export default {
  Socket,
  isIP,
  isIPv4,
  isIPv6,
  setDefaultAutoSelectFamily() {},
  setDefaultAutoSelectFamilyAttemptTimeout() {},
};
