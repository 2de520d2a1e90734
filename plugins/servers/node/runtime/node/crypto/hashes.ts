// Hashes, HMAC and key derivation, from @noble/hashes.

import { Transform } from "node:stream";

import { hkdf } from "@noble/hashes/hkdf.js";
import { hmac } from "@noble/hashes/hmac.js";
import { md5, ripemd160, sha1 } from "@noble/hashes/legacy.js";
import { pbkdf2 } from "@noble/hashes/pbkdf2.js";
import { scrypt } from "@noble/hashes/scrypt.js";
import { sha224, sha256, sha384, sha512 } from "@noble/hashes/sha2.js";
import { sha3_256, sha3_384, sha3_512 } from "@noble/hashes/sha3.js";
import type { CHash } from "@noble/hashes/utils.js";

import { toBuffer } from "../buffer.ts";
import { bytesFrom, output } from "./keys.ts";

const HASHES: Record<string, CHash> = {
  ...{ md5, ripemd160, sha1, sha224, sha256, sha384, sha512 },
  ...{ "sha3-256": sha3_256, "sha3-384": sha3_384, "sha3-512": sha3_512 },
};

export function hashNamed(name: string): CHash {
  const key = name.toLowerCase().replace(/^rsa-/, "").replace(/^sha-/, "sha");
  if (!Object.hasOwn(HASHES, key)) throw new Error(`Digest method not supported: ${name}`);
  return HASHES[key]!;
}

interface State {
  update(bytes: Uint8Array): unknown;
  digest(): Uint8Array;
  clone(): State;
}

class Hash extends Transform {
  readonly #state: State;

  constructor(state: State) {
    super();
    this.#state = state;
  }

  update(data: unknown, encoding?: BufferEncoding): this {
    this.#state.update(bytesFrom(data, encoding));
    return this;
  }

  digest(encoding?: BufferEncoding): Buffer | string {
    return output(this.#state.digest(), encoding);
  }

  copy(): Hash {
    return new Hash(this.#state.clone());
  }

  override _transform(chunk: Buffer, _encoding: unknown, done: () => void): void {
    this.update(chunk);
    done();
  }

  override _flush(done: (error: null, digest: unknown) => void): void {
    done(null, this.digest());
  }
}

export const hashes = {
  Hash,
  Hmac: Hash,
  getHashes: () => Object.keys(HASHES),
  createHash: (name: string) => new Hash(hashNamed(name).create()),
  createHmac: (name: string, key: unknown) => new Hash(hmac.create(hashNamed(name), bytesFrom(key))),
  hash: (name: string, data: unknown, as: BufferEncoding = "hex") => output(hashNamed(name)(bytesFrom(data)), as),
};

export const derivations = {
  pbkdf2: (password: unknown, salt: unknown, c: number, dkLen: number, name: string) =>
    toBuffer(pbkdf2(hashNamed(name), bytesFrom(password), bytesFrom(salt), { c, dkLen })),
  scrypt: (password: unknown, salt: unknown, dkLen: number, costs?: object) =>
    toBuffer(scrypt(bytesFrom(password), bytesFrom(salt), { N: 16384, r: 8, p: 1, ...costs, dkLen })),
  hkdf: (name: string, key: unknown, salt: unknown, info: unknown, length: number) =>
    hkdf(hashNamed(name), bytesFrom(key), bytesFrom(salt), bytesFrom(info), length).slice().buffer,
};
