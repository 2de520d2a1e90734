// Blob, File and FormData.

import { randomBytes } from "../engine/random.ts";
import { concat, decodeUtf8, toBytes } from "../engine/text.ts";

const contents = new WeakMap<object, Uint8Array>();

/** The bytes of a Blob, of a buffer, or of anything else as text. */
export function bytesOf(part: unknown): Uint8Array {
  if (part instanceof Blob) return contents.get(part)!;
  return toBytes(ArrayBuffer.isView(part) || part instanceof ArrayBuffer ? part : String(part));
}

export class Blob {
  readonly type: string;

  constructor(parts: Iterable<unknown> = [], options?: { type?: string }) {
    contents.set(this, new Uint8Array(concat([...parts].map(bytesOf))));
    this.type = options?.type?.toLowerCase() ?? "";
  }

  get [Symbol.toStringTag](): string {
    return "Blob";
  }

  get size(): number {
    return bytesOf(this).length;
  }

  slice(start?: number, end?: number, type = ""): Blob {
    return new Blob([bytesOf(this).subarray(start, end)], { type });
  }

  bytes(): Promise<Uint8Array> {
    return Promise.resolve(bytesOf(this).slice());
  }

  arrayBuffer(): Promise<ArrayBuffer> {
    return Promise.resolve(bytesOf(this).slice().buffer);
  }

  text(): Promise<string> {
    return Promise.resolve(decodeUtf8(bytesOf(this)));
  }

  stream(): ReadableStream {
    return ReadableStream.from([bytesOf(this).slice()]);
  }
}

export class File extends Blob {
  readonly name: string;
  readonly lastModified: number;

  constructor(parts: Iterable<unknown>, name: string, options?: { type?: string; lastModified?: number }) {
    super(parts, options);
    this.name = name;
    this.lastModified = options?.lastModified ?? Date.now();
  }

  override get [Symbol.toStringTag](): string {
    return "File";
  }
}

type Field = [name: string, value: string | File];

function field(name: string, value: unknown, filename?: string): Field {
  if (!(value instanceof Blob)) return [String(name), String(value)];
  return [String(name), new File([value], filename ?? (value instanceof File ? value.name : "blob"), value)];
}

export class FormData {
  #fields: Field[] = [];

  get [Symbol.toStringTag](): string {
    return "FormData";
  }

  append(name: string, value: unknown, filename?: string): void {
    this.#fields.push(field(name, value, filename));
  }

  set(name: string, value: unknown, filename?: string): void {
    const index = this.#fields.findIndex(([other]) => other === name);
    this.delete(name);
    this.#fields.splice(index < 0 ? this.#fields.length : index, 0, field(name, value, filename));
  }

  delete(name: string): void {
    this.#fields = this.#fields.filter(([other]) => other !== name);
  }

  getAll(name: string): Field[1][] {
    return this.#fields.filter(([other]) => other === name).map(([, value]) => value);
  }

  get(name: string): Field[1] | null {
    return this.getAll(name)[0] ?? null;
  }

  has(name: string): boolean {
    return this.get(name) !== null;
  }

  entries(): ArrayIterator<Field> {
    return this.#fields.values();
  }

  keys(): Iterable<string> {
    return this.entries().map(([name]) => name);
  }

  values(): Iterable<Field[1]> {
    return this.entries().map(([, value]) => value);
  }

  forEach(callback: (value: Field[1], name: string, form: FormData) => void, self?: unknown): void {
    for (const [name, value] of this.#fields) callback.call(self, value, name, this);
  }

  [Symbol.iterator](): ArrayIterator<Field> {
    return this.entries();
  }
}

export function toMultipart(form: FormData): { bytes: Uint8Array; type: string } {
  const boundary = `----formdata-${randomBytes(12).toHex()}`;
  const quote = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const parts: unknown[] = [];
  for (const [name, value] of form) {
    parts.push(`--${boundary}\r\nContent-Disposition: form-data; name=${quote(name)}`);
    if (value instanceof File) {
      parts.push(`; filename=${quote(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}`);
    }
    parts.push("\r\n\r\n", value instanceof File ? value : value.replace(/\r?\n|\r/g, "\r\n"), "\r\n");
  }
  parts.push(`--${boundary}--\r\n`);
  return { bytes: concat(parts.map(bytesOf)), type: `multipart/form-data; boundary=${boundary}` };
}
