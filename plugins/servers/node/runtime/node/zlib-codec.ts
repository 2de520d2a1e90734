// Compression in steps, for node:zlib and for web streams.

import { Deflate, Inflate } from "pako";

export const FORMATS = ["gzip", "gunzip", "deflate", "inflate", "deflateRaw", "inflateRaw", "unzip"] as const;

export type Format = (typeof FORMATS)[number];

/** Takes the next piece of input, and returns the output that it completes. */
export type Codec = (input: Uint8Array, isLast: boolean) => Uint8Array[];

export function createCodec(format: Format, level?: number): Codec {
  const raw = format.endsWith("Raw");
  const compresses = format === "gzip" || format.startsWith("deflate");
  const stream = compresses ? new Deflate({ raw, gzip: format === "gzip", level: level ?? -1 }) : new Inflate({ raw });
  const output: Uint8Array[] = [];
  stream.onData = (chunk) => output.push(chunk);
  return (input, isLast) => {
    stream.push(input, isLast);
    if (stream.err !== 0 || (isLast && stream instanceof Inflate && !stream.ended)) {
      const isCutShort = stream.err === 0 || stream.err === -5;
      const error = new Error(isCutShort ? "unexpected end of file" : stream.msg);
      throw Object.assign(error, { code: isCutShort ? "Z_BUF_ERROR" : "Z_DATA_ERROR" });
    }
    return output.splice(0);
  };
}
