// Secret keys, and the forms in which node:crypto takes and returns bytes.

import { toBytes } from "../../engine/text.ts";
import { toBuffer } from "../buffer.ts";

export class KeyObject {
  readonly type: string = "secret";
  readonly #bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#bytes = new Uint8Array(bytes);
  }

  get [Symbol.toStringTag](): string {
    return "KeyObject";
  }

  get symmetricKeySize(): number {
    return this.#bytes.length;
  }

  export(): Buffer {
    return Buffer.from(this.#bytes);
  }
}

export function bytesFrom(data: unknown, encoding?: BufferEncoding): Uint8Array {
  if (data instanceof KeyObject) return data.export();
  return typeof data === "string" ? Buffer.from(data, encoding) : toBytes(data);
}

export function output(bytes: Uint8Array, encoding?: BufferEncoding | "buffer"): Buffer | string {
  return encoding && encoding !== "buffer" ? toBuffer(bytes).toString(encoding) : toBuffer(bytes);
}
