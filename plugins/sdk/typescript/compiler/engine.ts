// The engine's garbage collector is tuned for a browser: it lets strings and buffers pile up to 114 MiB, which with
// the snapshot is more than an instance may have. It has no setting for this, so two constants in its code are
// changed. An engine that lacks those bytes is left as it is.

/** In hex: the part of `GCSchedulingTunables`' constructor that stores each constant, and its replacement. */
const CHANGES = [
  // mallocThresholdBase, from 38 MiB to 12 MiB.
  ["42" + "80808093808008" + "3703d812", "42" + "80808086808008" + "3703d812"],
  // highFrequencySmallHeapGrowth, from 3 to 1.5.
  ["42" + "8080808080808084c000" + "3703c812", "42" + "80808080808080fcbf00" + "3703c812"],
] as const;

export function tuned(engine: Uint8Array): Uint8Array {
  const bytes = Buffer.from(engine);
  for (const [old, replacement] of CHANGES) {
    const start = bytes.indexOf(old, 0, "hex");
    if (start >= 0) bytes.write(replacement, start, "hex");
  }
  return bytes;
}
