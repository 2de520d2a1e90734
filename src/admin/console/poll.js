/** Runs `step` now, and `interval` ms after each run ends, until `signal` aborts. A hidden tab rests. */
export async function poll(signal, interval, step) {
  while (!signal.aborted) {
    if (!document.hidden) await step();
    await new Promise((resolve) => setTimeout(resolve, interval));
  }
}
