import { setTimeout as sleep } from "node:timers/promises";

/** Runs `during` while clients repeat their calls. Each of `crowds` is a number of clients and their call. */
export async function underLoad(crowds, during) {
  let isOn = true;
  async function client(call) {
    while (isOn) await Promise.all([call(), sleep(100)]);
  }
  const clients = Promise.all(crowds.flatMap(([size, call]) => Array.from({ length: size }, () => client(call))));
  try {
    // A client's failure ends the test too.
    await Promise.race([during(), clients]);
  } finally {
    isOn = false;
    await clients;
  }
}
