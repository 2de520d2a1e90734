// gzip and deflate. The host decodes HTTP responses, in brotli and zstd too.

import { Transform, type TransformCallback } from "node:stream";

import { concat, toBytes } from "../engine/text.ts";
import { toBuffer } from "./buffer.ts";
import { withCallback } from "./callbacks.ts";
import { createCodec, type Format, FORMATS } from "./zlib-codec.ts";

type Options = { level?: number } | undefined;

function functionsFor(format: Format): object {
  class Stream extends Transform {
    readonly #codec;

    constructor(options: Options) {
      super();
      this.#codec = createCodec(format, options?.level);
    }

    override _transform(chunk: Buffer, _encoding: unknown, done: TransformCallback): void {
      this.#convert(chunk, false, done);
    }

    override _flush(done: TransformCallback): void {
      this.#convert(new Uint8Array(), true, done);
    }

    #convert(input: Uint8Array, isLast: boolean, done: TransformCallback): void {
      try {
        for (const chunk of this.#codec(input, isLast)) this.push(toBuffer(chunk));
      } catch (error) {
        return done(error as Error);
      }
      done();
    }

    close(): void {
      this.destroy();
    }
  }
  const convert = (data: unknown, options: Options): Buffer =>
    toBuffer(concat(createCodec(format, options?.level)(toBytes(data), true)));
  const name = format[0]!.toUpperCase() + format.slice(1);
  return {
    [name]: Stream,
    [`create${name}`]: (options: Options) => new Stream(options),
    [`${format}Sync`]: convert,
    [format]: withCallback(convert),
  };
}

export default Object.assign({}, ...FORMATS.map(functionsFor)) as object;
