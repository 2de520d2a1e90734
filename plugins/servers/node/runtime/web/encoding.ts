import { concat, decodeLatin1, decodeUtf8, encodeUtf8, toBytes } from "../engine/text.ts";

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text: string = ""): Uint8Array {
    return encodeUtf8(String(text));
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = encodeUtf8(text).subarray(0, target.length);
    const written = wholeUtf8Length(bytes);
    target.set(bytes.subarray(0, written));
    return { read: decodeUtf8(bytes.subarray(0, written)).length, written };
  }
}

/** The length without a last character that is cut short. */
export function wholeUtf8Length(bytes: Uint8Array): number {
  for (let back = 1; back <= 3 && back <= bytes.length; back++) {
    const byte = bytes[bytes.length - back]!;
    if (byte < 0x80) break;
    if (byte < 0xc0) continue;
    const needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2;
    return needed > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}

const LABELS: [RegExp, string][] = [
  [/^(unicode-1-1-)?utf-?8$/, "utf-8"],
  [/^(utf-16(le)?|ucs-2|unicode)$/, "utf-16le"],
  [/^utf-16be$/, "utf-16be"],
  [/^(latin1|l1|(us-)?ascii|iso[-_]?8859-?1|(windows-|cp)1252)$/, "windows-1252"],
];

/** What Windows-1252 has where Latin-1 has its control characters, from 0x80 on. */
const WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

export class TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #held: Uint8Array | undefined;
  #isAtStart = true;

  constructor(label = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    const found = LABELS.find(([pattern]) => pattern.test(label.trim().toLowerCase()));
    if (!found) {
      const error = new RangeError(`The "${label}" encoding is not supported`);
      throw Object.assign(error, { code: "ERR_ENCODING_NOT_SUPPORTED" });
    }
    this.encoding = found[1];
    this.fatal = Boolean(options?.fatal);
    this.ignoreBOM = Boolean(options?.ignoreBOM);
  }

  decode(input: unknown = new Uint8Array(), options?: { stream?: boolean }): string {
    let bytes = this.#held ? concat([this.#held, toBytes(input)]) : toBytes(input);
    this.#held = undefined;
    const whole = options?.stream ? this.#wholeLength(bytes) : bytes.length;
    if (whole < bytes.length) {
      this.#held = new Uint8Array(bytes.subarray(whole));
      bytes = bytes.subarray(0, whole);
    }
    const text = this.#convert(bytes);
    const hasBom = this.#isAtStart && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#isAtStart = !options?.stream || (this.#isAtStart && text === "");
    return hasBom ? text.slice(1) : text;
  }

  #wholeLength(bytes: Uint8Array): number {
    if (this.encoding === "utf-8") return wholeUtf8Length(bytes);
    return this.encoding === "windows-1252" ? bytes.length : bytes.length & ~1;
  }

  #convert(bytes: Uint8Array): string {
    if (this.encoding === "utf-8") return decodeUtf8(bytes, this.fatal);
    if (this.encoding === "windows-1252") {
      return decodeLatin1(bytes).replace(/[\x80-\x9f]/g, (control) => WINDOWS_1252[control.charCodeAt(0) - 0x80]!);
    }
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const unit = (index: number): string =>
      String.fromCharCode(view.getUint16(index * 2, this.encoding === "utf-16le"));
    return Array.from({ length: bytes.length >> 1 }, (_, index) => unit(index)).join("");
  }
}
