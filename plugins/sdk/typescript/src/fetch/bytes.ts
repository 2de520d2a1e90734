/// <reference lib="es2024.arraybuffer" />

export type Bytes = Uint8Array<ArrayBuffer>;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export function encode(text: string): Bytes {
  return encoder.encode(text);
}

export function decode(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** One character for each byte. */
export function latin1(bytes: Uint8Array): string {
  // In chunks, because a call takes only so many arguments.
  let text = "";
  for (let start = 0; start < bytes.length; start += 8192) {
    text += String.fromCharCode.apply(null, bytes.subarray(start, start + 8192) as unknown as number[]);
  }
  return text;
}

export function fromLatin1(text: string): Bytes {
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index += 1) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** The bindings run in another realm, so their arrays fail `instanceof`. This moves one here without a copy. */
export function adopted(bytes: Bytes): Bytes {
  return new Uint8Array(ArrayBuffer.prototype.transfer.call(bytes.buffer));
}

/** Frees a buffer that nothing else uses. The garbage collector might leave it until memory has run out. */
export function free(bytes: Bytes): void {
  if (bytes.length > 4096) bytes.buffer.transfer(0);
}

export function concatenated(chunks: Uint8Array[]): Bytes {
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/** Joins chunks as they come and frees each, so that a large body is never in memory twice. */
export class Accumulator {
  #bytes: Bytes | undefined;
  #length = 0;

  add(chunk: Bytes): void {
    const offset = this.#length;
    this.#length += chunk.length;
    if (!this.#bytes) {
      this.#bytes = chunk;
      return;
    }
    if (this.#length > this.#bytes.length) {
      this.#bytes = new Uint8Array(this.#bytes.buffer.transfer(Math.ceil(this.#length * 1.25)));
    }
    this.#bytes.set(chunk, offset);
    free(chunk);
  }

  finish(): Bytes {
    const bytes = this.#bytes ?? new Uint8Array();
    return bytes.length === this.#length ? bytes : new Uint8Array(bytes.buffer.transfer(this.#length));
  }
}
