import { equalBytes } from "@noble/ciphers/utils.js";

import * as random from "../engine/random.ts";
import { toBytes } from "../engine/text.ts";
import { toBuffer } from "./buffer.ts";
import { mapValues, withCallback } from "./callbacks.ts";
import { ciphers } from "./crypto/ciphers.ts";
import { derivations, hashes } from "./crypto/hashes.ts";
import { bytesFrom, KeyObject } from "./crypto/keys.ts";
import { webcrypto } from "./crypto/web.ts";

/** For a function that calls back if its last argument is a function, and otherwise returns its result. */
function eitherWay(work: (...args: never[]) => unknown): unknown {
  return (...args: never[]) => (typeof args.at(-1) === "function" ? withCallback(work)(...args) : work(...args));
}

function randomFillSync(target: ArrayBufferView, offset = 0, size = target.byteLength - offset): ArrayBufferView {
  toBytes(target).set(random.randomBytes(size), offset);
  return target;
}

function randomInt(first: number, second?: number): number {
  const [min, max] = second === undefined ? [0, first] : [first, second];
  const range = max - min;
  if (!Number.isSafeInteger(range) || range < 1 || range >= 2 ** 48) throw new RangeError('"max" is out of range');
  // Draws above the last whole multiple of the range would favour small numbers.
  const limit = 2 ** 48 - (2 ** 48 % range);
  for (;;) {
    const drawn = toBuffer(random.randomBytes(6)).readUIntBE(0, 6);
    if (drawn < limit) return min + (drawn % range);
  }
}

function timingSafeEqual(a: ArrayBufferView, b: ArrayBufferView): boolean {
  if (a.byteLength !== b.byteLength) throw new RangeError("Input buffers must have the same byte length");
  return equalBytes(toBytes(a), toBytes(b));
}

const randomBytes = eitherWay((size: number) => toBuffer(random.randomBytes(size)));

export default {
  ...hashes,
  ...ciphers,
  ...mapValues(derivations, withCallback),
  pbkdf2Sync: derivations.pbkdf2,
  scryptSync: derivations.scrypt,
  hkdfSync: derivations.hkdf,
  ...webcrypto,
  webcrypto,
  randomBytes,
  pseudoRandomBytes: randomBytes,
  randomInt: eitherWay(randomInt),
  randomFillSync,
  randomFill: withCallback(randomFillSync),
  timingSafeEqual,
  KeyObject,
  createSecretKey: (key: unknown, encoding?: BufferEncoding) => new KeyObject(bytesFrom(key, encoding)),
  getFips: () => 0,
};
