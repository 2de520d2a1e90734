/// <reference lib="es2024.arraybuffer" />

export type Bytes = Uint8Array<ArrayBuffer>;

const PIECE = 1 << 18;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export function encode(text: string): Bytes {
  return encoder.encode(text);
}

export function decode(bytes: Uint8Array): string {
  if (bytes.length <= PIECE) return decoder.decode(bytes);
  // The decoder needs three times its input's size in memory.
  let text = "";
  for (let start = 0; start < bytes.length; start += PIECE) {
    text += decoder.decode(bytes.subarray(start, start + PIECE), { stream: true });
  }
  return text + decoder.decode();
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

/** Joins chunks and frees them. If it knows their total length, a large body is never in memory twice. */
export class Accumulator {
  readonly #expected: number;
  readonly #chunks: Bytes[] = [];
  #whole: Bytes | undefined;
  #length = 0;

  constructor(expected: number) {
    this.#expected = expected;
  }

  add(chunk: Bytes): void {
    if (this.#length === 0 && chunk.length < this.#expected) this.#whole = new Uint8Array(this.#expected);
    if (this.#whole) this.#whole.set(chunk, this.#length);
    else this.#chunks.push(chunk);
    this.#length += chunk.length;
    if (this.#whole) free(chunk);
  }

  finish(): Bytes {
    if (this.#whole) return this.#whole;
    if (this.#chunks.length === 1) return this.#chunks[0] as Bytes;
    const whole = concatenated(this.#chunks);
    for (const chunk of this.#chunks) free(chunk);
    return whole;
  }
}
