// Web Crypto: randomness, digests, HMAC, AES-GCM, HKDF and PBKDF2.

import { gcm } from "@noble/ciphers/aes.js";
import { equalBytes } from "@noble/ciphers/utils.js";
import { hmac } from "@noble/hashes/hmac.js";

import { randomBytes } from "../../engine/random.ts";
import { toBytes } from "../../engine/text.ts";
import { unavailableError } from "../../engine/unavailable.ts";
import { mapValues, withPromise } from "../callbacks.ts";
import { derivations, hashNamed } from "./hashes.ts";

interface Parameters {
  name: string;
  hash?: Algorithm;
  length?: number;
  iv?: unknown;
  additionalData?: unknown;
  salt?: unknown;
  info?: unknown;
  iterations?: number;
}

type Algorithm = string | Parameters;

const nameOf = (algorithm: Algorithm = ""): string =>
  (typeof algorithm === "string" ? algorithm : algorithm.name).toUpperCase();

const material = new WeakMap<CryptoKey, Uint8Array>();

export class CryptoKey {
  readonly type = "secret";
  readonly algorithm: Parameters;
  readonly extractable: boolean;
  readonly usages: string[];

  constructor(bytes: Uint8Array, algorithm: Algorithm, extractable: boolean, usages: string[]) {
    const name = nameOf(algorithm);
    if (!["HMAC", "AES-GCM", "HKDF", "PBKDF2"].includes(name)) throw unavailableError(`crypto.subtle with ${name}`);
    const hash = typeof algorithm === "object" && algorithm.hash && { name: nameOf(algorithm.hash) };
    this.algorithm = { name, length: bytes.length * 8, ...(hash && { hash }) };
    this.extractable = extractable;
    this.usages = usages;
    material.set(this, new Uint8Array(bytes));
  }

  get [Symbol.toStringTag](): string {
    return "CryptoKey";
  }
}

/** The key's bytes, if it is one for this algorithm and use. */
function unlock(key: CryptoKey, algorithm: Algorithm, usage: string): Uint8Array {
  if (key.algorithm.name === nameOf(algorithm) && key.usages.includes(usage)) return material.get(key)!;
  throw new DOMException(`Unable to use this key to ${usage}`, "InvalidAccessError");
}

function toArrayBuffer(bytes: Uint8Array): ArrayBuffer {
  return new Uint8Array(bytes).buffer;
}

function mac(algorithm: Algorithm, key: CryptoKey, data: unknown, usage: string): Uint8Array {
  return hmac(hashNamed(nameOf(key.algorithm.hash)), unlock(key, algorithm, usage), toBytes(data));
}

function aes(algorithm: Parameters, key: CryptoKey, usage: string): ReturnType<typeof gcm> {
  const { iv, additionalData } = algorithm;
  return gcm(unlock(key, algorithm, usage), toBytes(iv), additionalData ? toBytes(additionalData) : undefined);
}

function derive(algorithm: Parameters, key: CryptoKey, bits: number, usage: string): Uint8Array {
  const { hash, salt, info, iterations = 0 } = algorithm;
  const secret = unlock(key, algorithm, usage);
  if (nameOf(algorithm) === "HKDF") return toBytes(derivations.hkdf(nameOf(hash), secret, salt, info, bits / 8));
  return derivations.pbkdf2(secret, salt, iterations, bits / 8, nameOf(hash));
}

function bitsOf({ length, hash }: Parameters): number {
  return length ?? (hash ? hashNamed(nameOf(hash)).blockLen * 8 : 256);
}

const subtle = {
  digest: (algorithm: Algorithm, data: unknown) => toArrayBuffer(hashNamed(nameOf(algorithm))(toBytes(data))),
  importKey(format: string, data: unknown, algorithm: Algorithm, extractable: boolean, usages: string[]): CryptoKey {
    const encoded = format === "jwk" ? (data as { k?: string }).k : undefined;
    if (format !== "raw" && encoded === undefined) throw unavailableError(`crypto.subtle with ${nameOf(algorithm)}`);
    const bytes = encoded === undefined ? toBytes(data) : Buffer.from(encoded, "base64url");
    return new CryptoKey(bytes, algorithm, extractable, usages);
  },
  exportKey(format: string, key: CryptoKey): unknown {
    if (!key.extractable) throw new DOMException("key is not extractable", "InvalidAccessError");
    const bytes = material.get(key)!;
    return format === "jwk" ? { kty: "oct", k: Buffer.from(bytes).toString("base64url") } : toArrayBuffer(bytes);
  },
  generateKey: (algorithm: Parameters, extractable: boolean, usages: string[]) =>
    new CryptoKey(randomBytes(bitsOf(algorithm) / 8), algorithm, extractable, usages),
  sign: (algorithm: Algorithm, key: CryptoKey, data: unknown) => toArrayBuffer(mac(algorithm, key, data, "sign")),
  verify: (algorithm: Algorithm, key: CryptoKey, signature: unknown, data: unknown) =>
    equalBytes(mac(algorithm, key, data, "verify"), toBytes(signature)),
  encrypt: (algorithm: Parameters, key: CryptoKey, data: unknown) =>
    toArrayBuffer(aes(algorithm, key, "encrypt").encrypt(toBytes(data))),
  decrypt: (algorithm: Parameters, key: CryptoKey, data: unknown) =>
    toArrayBuffer(aes(algorithm, key, "decrypt").decrypt(toBytes(data))),
  deriveBits: (algorithm: Parameters, key: CryptoKey, bits: number) =>
    toArrayBuffer(derive(algorithm, key, bits, "deriveBits")),
  deriveKey: (algorithm: Parameters, key: CryptoKey, wanted: Parameters, extractable: boolean, usages: string[]) =>
    new CryptoKey(derive(algorithm, key, bitsOf(wanted), "deriveKey"), wanted, extractable, usages),
};

function getRandomValues<T extends ArrayBufferView>(target: T): T {
  toBytes(target).set(randomBytes(target.byteLength));
  return target;
}

function randomUUID(): string {
  const bytes = randomBytes(16);
  // The version and the variant.
  bytes[6] = (bytes[6]! & 0x0f) | 0x40;
  bytes[8] = (bytes[8]! & 0x3f) | 0x80;
  return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export const webcrypto = { getRandomValues, randomUUID, subtle: mapValues(subtle, withPromise), CryptoKey };
