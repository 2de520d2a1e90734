// Outgoing HTTP requests that are under way. `fetch` and `http.request` both send through here.

import http, { type Failure, type Head, type Request } from "berth:runtime/http@1.0.0";

import { type Context, current } from "./context.ts";
import { runJob, runJobs } from "./jobs.ts";
import { needOutside } from "./snapshot.ts";
import { stopped } from "./stop.ts";

export interface Receiver {
  onHead(head: Head): void;
  onData(bytes: Uint8Array): void;
  onEnd(): void;
  onError(error: Error): void;
}

const CODES: Record<Failure["cause"], string> = {
  invalid: "ERR_INVALID_ARG_VALUE",
  denied: "EACCES",
  timeout: "ETIMEDOUT",
  connection: "ECONNREFUSED",
  tls: "EPROTO",
  redirects: "ERR_TOO_MANY_REDIRECTS",
  decoding: "Z_DATA_ERROR",
  "too-large": "EMSGSIZE",
};

const receivers = new Map<number, { receiver: Receiver; context: Context }>();

/** Returns a function that cancels the request. */
export function send(request: Request, receiver: Receiver): () => void {
  needOutside();
  if (stopped.reason !== undefined) throw new Error("the process has exited");
  const id = http.start(request);
  receivers.set(id, { receiver, context: current.context });
  return () => {
    if (receivers.delete(id)) http.cancel(id);
  };
}

export function hasRequests(): boolean {
  return receivers.size > 0;
}

/** Waits for news of a request, or until the time is up, and passes it on. */
export function receive(timeoutMs: number | null): void {
  for (const { id, head, body, done, error } of http.wait(timeoutMs)) {
    const found = receivers.get(id);
    if (!found) continue;
    const { receiver, context } = found;
    if (done) receivers.delete(id);
    const run = (): void => {
      if (head) receiver.onHead(head);
      if (body.length > 0) receiver.onData(body);
      if (error) receiver.onError(Object.assign(new Error(error.message), { code: CODES[error.cause] }));
      else if (done) receiver.onEnd();
    };
    runJob({ context, run });
    runJobs();
  }
}
