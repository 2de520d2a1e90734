// berth:runtime/http, as jco presents it.

declare module "berth:runtime/http@1.0.0" {
  export interface Request {
    method: string;
    url: string;
    headers: [string, string][];
    body: Uint8Array;
    followRedirects: boolean;
    decompress: boolean;
    timeoutMs?: number | undefined;
  }

  export interface Head {
    status: number;
    url: string;
    headers: [string, string][];
  }

  export interface Error {
    cause: "invalid" | "denied" | "timeout" | "connection" | "tls" | "redirects" | "decoding" | "too-large";
    message: string;
  }

  export interface Event {
    id: number;
    head?: Head;
    body: Uint8Array<ArrayBuffer>;
    done: boolean;
    error?: Error;
  }

  export function start(request: Request): number;
  export function wait(timeoutMs: number | undefined): Event[];
  export function cancel(id: number): void;
}
