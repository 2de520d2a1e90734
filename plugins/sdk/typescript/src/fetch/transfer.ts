// One request in flight, and then its response's body.

import * as http from "berth:runtime/http@1.0.0";

import type { AbortSignal } from "./abort.ts";
import { Accumulator, adopted, type Bytes } from "./bytes.ts";
import type { Content } from "./content.ts";
import { networkError } from "./errors.ts";
import { type Receiver, receivers, wake } from "./loop.ts";

export class Transfer implements Receiver, Content {
  readonly #id: number;
  readonly #signal: AbortSignal | undefined;
  readonly #chunks: Bytes[] = [];
  #head: http.Head | undefined;
  #isDone = false;
  #failure: { reason: unknown } | undefined;
  #onNews: (() => void) | undefined;

  constructor(request: http.Request, signal: AbortSignal | undefined) {
    this.#id = http.start(request);
    this.#signal = signal;
    receivers.set(this.#id, this);
    signal?.addEventListener("abort", this.#onAbort);
  }

  /** Ends the requests whose body nothing is reading. They would stay open for the life of the instance. */
  static cancelUnread(): void {
    for (const transfer of receivers.values()) {
      if (transfer instanceof Transfer && !transfer.isAwaited) {
        transfer.cancel(new TypeError("terminated: the call that made this request is over"));
      }
    }
  }

  get isAwaited(): boolean {
    return this.#onNews !== undefined;
  }

  receive({ head, body, done, error }: http.Event): void {
    this.#head ??= head;
    if (body.length > 0) this.#chunks.push(adopted(body));
    if (error) this.#failure = { reason: networkError(this.#head ? "terminated" : "fetch failed", error) };
    if (done) this.#end();
    this.#notify();
  }

  /** Whatever waits for the response, now or later, gets `reason` thrown. */
  cancel(reason: unknown): void {
    if (!this.#isDone) http.cancel(this.#id);
    this.#failure ??= { reason };
    this.#chunks.length = 0;
    this.#end();
    this.#notify();
  }

  async head(): Promise<http.Head> {
    while (!this.#head) {
      this.#throwIfFailed();
      await this.#news();
    }
    return this.#head;
  }

  async readAll(): Promise<Bytes> {
    // The host fails a body that is shorter or longer than this, and drops the header when it decompresses.
    const length = this.#head?.headers.find((header) => header[0] === "content-length");
    const whole = new Accumulator(Number(length?.[1] ?? 0));
    for (;;) {
      this.#throwIfFailed();
      for (let chunk = this.#chunks.shift(); chunk; chunk = this.#chunks.shift()) whole.add(chunk);
      if (this.#isDone) return whole.finish();
      await this.#news();
    }
  }

  stream(): ReadableStream<Uint8Array> {
    let isCancelled = false;
    const source: UnderlyingDefaultSource<Uint8Array> = {
      pull: async (controller) => {
        while (this.#chunks.length === 0 && !this.#isDone) await this.#news();
        if (isCancelled) return;
        const chunk = this.#chunks.shift();
        if (chunk) return controller.enqueue(chunk);
        this.#throwIfFailed();
        controller.close();
      },
      cancel: (reason) => {
        isCancelled = true;
        this.cancel(reason);
      },
    };
    return new ReadableStream(source, { highWaterMark: 0 });
  }

  readonly #onAbort = (): void => this.cancel(abortReason(this.#signal));

  #news(): Promise<void> {
    wake();
    return new Promise((resolve) => (this.#onNews = resolve));
  }

  #notify(): void {
    this.#onNews?.();
    this.#onNews = undefined;
  }

  #end(): void {
    this.#isDone = true;
    receivers.delete(this.#id);
    this.#signal?.removeEventListener("abort", this.#onAbort);
  }

  #throwIfFailed(): void {
    if (this.#failure) throw this.#failure.reason;
  }
}

/** The signals of older polyfills have no reason. */
export function abortReason(signal: AbortSignal | undefined): unknown {
  return signal?.reason ?? new DOMException("This operation was aborted", "AbortError");
}
