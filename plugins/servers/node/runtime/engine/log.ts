// The real standard error, which is the plugin's log.

import wasi from "wasi:cli/stderr@0.2.12";

import { withSourcePositions } from "./positions.ts";
import { snapshot, touchOutside } from "./snapshot.ts";
import { encodeUtf8 } from "./text.ts";

/** The most that WASI takes in one blocking write. */
const WRITE_BYTES = 4096;
const KEPT_CHARACTERS = 2000;

let stream: ReturnType<typeof wasi.getStderr> | undefined;
let recent = "";

/** main.ts sets this, since files are a part of Node's API. */
export const positions = { readTable: (): string => "[]" };

export function log(printed: string): void {
  if (snapshot.isBeingMade) return touchOutside();
  const text = withSourcePositions(printed, positions.readTable);
  recent = (recent + text).slice(-KEPT_CHARACTERS);
  stream ??= wasi.getStderr();
  const bytes = encodeUtf8(text);
  for (let offset = 0; offset < bytes.length; offset += WRITE_BYTES) {
    stream.blockingWriteAndFlush(bytes.subarray(offset, offset + WRITE_BYTES));
  }
}

/** The end of the log, which usually says why a server stopped. */
export function recentLog(): string {
  return recent.trim();
}

export function forgetRecentLog(): void {
  recent = "";
}
