// The engine has no randomness and no `performance` at build time, though libraries use both as they load.
// In an instance each function is the engine's again, even where a library has kept a reference to it.

import { inInstanceOnly, snapshot } from "./snapshot.ts";

const engineRandom = Math.random;
const engineNow = performance.now.bind(performance);

/** Park and Miller's generator. It serves only what is drawn for the snapshot. */
let state = (Date.now() % 2147483646) + 1;

Math.random = () => (snapshot.isBeingTaken ? (state = (state * 48271) % 2147483647) / 2147483647 : engineRandom());
performance.now = () => (snapshot.isBeingTaken ? 0 : engineNow());

// A key or an id in the snapshot would be the same in every instance.
const WHAT = "secure random numbers";
crypto.getRandomValues = inInstanceOnly(WHAT, crypto.getRandomValues.bind(crypto));
crypto.randomUUID = inInstanceOnly(WHAT, crypto.randomUUID.bind(crypto));
