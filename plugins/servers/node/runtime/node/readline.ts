// Reading a stream by lines. There is no terminal.

import EventEmitter, { on } from "node:events";
import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";

class Interface extends EventEmitter {
  readonly input: Readable;
  readonly #decoder = new StringDecoder("utf8");
  #rest = "";
  #isClosed = false;

  constructor(options: Readable | { input: Readable }) {
    super();
    this.input = "input" in options ? options.input : options;
    this.input.on("data", this.#onData).on("end", () => {
      if (this.#rest !== "") this.emit("line", this.#rest);
      this.close();
    });
    this.input.on("error", (error) => this.emit("error", error));
  }

  #onData = (chunk: string | Buffer): void => {
    const lines = (this.#rest + (typeof chunk === "string" ? chunk : this.#decoder.write(chunk))).split(/\r?\n/);
    this.#rest = lines.pop()!;
    for (const line of lines) this.emit("line", line);
  };

  pause(): this {
    this.input.pause();
    return this;
  }

  resume(): this {
    this.input.resume();
    return this;
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.input.off("data", this.#onData).pause();
    this.emit("close");
  }

  async *[Symbol.asyncIterator](): AsyncGenerator {
    for await (const [line] of on(this, "line", { close: ["close"] })) yield line;
  }
}

export default { Interface, createInterface: (options: Readable | { input: Readable }) => new Interface(options) };
