// Randomness. The engine's Math.random would repeat the snapshot's numbers in every instance.

import wasi from "wasi:random/random@0.2.12";

import { snapshot, touchOutside } from "./snapshot.ts";

let a = 0;
let b = 0;
let c = 0;
let counter = 1;

/** The SFC32 generator. */
function next(): number {
  const result = (a + b + counter) | 0;
  counter = (counter + 1) | 0;
  a = b ^ (b >>> 9);
  b = (c + (c << 3)) | 0;
  c = (((c << 21) | (c >>> 11)) + result) | 0;
  return result;
}

export function seedRandom(seed: number): void {
  a = 0;
  b = seed;
  c = 0;
  counter = 1;
  // The first numbers still resemble the seed.
  for (let i = 0; i < 12; i++) next();
}

export function random(): number {
  if (snapshot.isBeingMade) touchOutside();
  return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
}

export function randomBytes(length: number): Uint8Array {
  touchOutside();
  return wasi.getRandomBytes(BigInt(length));
}
