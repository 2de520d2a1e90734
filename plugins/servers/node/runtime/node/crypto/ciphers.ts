// AES, from @noble/ciphers. That works on whole messages, so all output comes from `final`.

import { cbc, ctr, gcm } from "@noble/ciphers/aes.js";

import { concat } from "../../engine/text.ts";
import { unavailableError } from "../../engine/unavailable.ts";
import { toBuffer } from "../buffer.ts";
import { bytesFrom, output } from "./keys.ts";

const TAG_BYTES = 16;

class Cipher {
  readonly #mode: string;
  readonly #key: Uint8Array;
  readonly #iv: Uint8Array;
  readonly #encrypts: boolean;
  readonly #chunks: Uint8Array[] = [];
  #associated: Uint8Array | undefined;
  #tag: Uint8Array = new Uint8Array();
  #disablePadding = false;

  constructor(name: string, key: unknown, iv: unknown, encrypts: boolean) {
    const [, bits, mode] = /^aes-(128|192|256)-(gcm|cbc|ctr)$/.exec(name.toLowerCase()) ?? [];
    if (!mode) throw unavailableError(`The cipher ${name}`);
    this.#mode = mode;
    this.#key = bytesFrom(key);
    this.#iv = bytesFrom(iv);
    this.#encrypts = encrypts;
    if (this.#key.length * 8 !== Number(bits)) throw new RangeError("Invalid key length");
  }

  setAAD(data: unknown): this {
    this.#associated = bytesFrom(data);
    return this;
  }

  setAutoPadding(isOn = true): this {
    this.#disablePadding = !isOn;
    return this;
  }

  setAuthTag(tag: unknown, encoding?: BufferEncoding): this {
    this.#tag = bytesFrom(tag, encoding);
    return this;
  }

  getAuthTag(): Buffer {
    return toBuffer(this.#tag);
  }

  update(data: unknown, inputEncoding?: BufferEncoding, outputEncoding?: BufferEncoding): Buffer | string {
    this.#chunks.push(new Uint8Array(bytesFrom(data, inputEncoding)));
    return output(new Uint8Array(), outputEncoding);
  }

  final(encoding?: BufferEncoding): Buffer | string {
    const input = concat(this.#chunks);
    if (this.#mode !== "gcm") {
      const options = { disablePadding: this.#disablePadding };
      const cipher = this.#mode === "cbc" ? cbc(this.#key, this.#iv, options) : ctr(this.#key, this.#iv);
      return output(this.#encrypts ? cipher.encrypt(input) : cipher.decrypt(input), encoding);
    }
    const cipher = gcm(this.#key, this.#iv, this.#associated);
    if (!this.#encrypts) {
      if (this.#tag.length !== TAG_BYTES) throw new Error("Unsupported state or unable to authenticate data");
      return output(cipher.decrypt(concat([input, this.#tag])), encoding);
    }
    const sealed = cipher.encrypt(input);
    this.#tag = sealed.slice(-TAG_BYTES);
    return output(sealed.subarray(0, -TAG_BYTES), encoding);
  }
}

export const ciphers = {
  getCiphers: () => [128, 192, 256].flatMap((bits) => ["cbc", "ctr", "gcm"].map((mode) => `aes-${bits}-${mode}`)),
  createCipheriv: (name: string, key: unknown, iv: unknown) => new Cipher(name, key, iv, true),
  createDecipheriv: (name: string, key: unknown, iv: unknown) => new Cipher(name, key, iv, false),
};
