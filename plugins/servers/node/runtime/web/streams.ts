// Web streams: web-streams-polyfill's, and the transforms that Node has beside them.

import * as streams from "web-streams-polyfill";

import { toBytes } from "../engine/text.ts";
import { createCodec, type Format } from "../node/zlib-codec.ts";

class TextDecoderStream extends streams.TransformStream<Uint8Array, string> {
  constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    const decoder = new TextDecoder(label, options);
    const pass = (text: string, controller: streams.TransformStreamDefaultController<string>): void => {
      if (text) controller.enqueue(text);
    };
    super({
      transform: (bytes, controller) => pass(decoder.decode(bytes, { stream: true }), controller),
      flush: (controller) => pass(decoder.decode(), controller),
    });
  }
}

class TextEncoderStream extends streams.TransformStream<string, Uint8Array> {
  constructor() {
    super({ transform: (text, controller) => controller.enqueue(toBytes(String(text))) });
  }
}

class CodecStream extends streams.TransformStream<unknown, Uint8Array> {
  constructor(format: Format | undefined) {
    if (!format) throw new TypeError("The format must be gzip, deflate or deflate-raw");
    const codec = createCodec(format);
    super({
      transform: (chunk, controller) => codec(toBytes(chunk), false).forEach((bytes) => controller.enqueue(bytes)),
      flush: (controller) => codec(new Uint8Array(), true).forEach((bytes) => controller.enqueue(bytes)),
    });
  }
}

const COMPRESSORS: Record<string, Format> = { gzip: "gzip", deflate: "deflate", "deflate-raw": "deflateRaw" };
const DECOMPRESSORS: Record<string, Format> = { gzip: "gunzip", deflate: "inflate", "deflate-raw": "inflateRaw" };

class CompressionStream extends CodecStream {
  constructor(format: string) {
    super(COMPRESSORS[format]);
  }
}

class DecompressionStream extends CodecStream {
  constructor(format: string) {
    super(DECOMPRESSORS[format]);
  }
}

export default { ...streams, TextDecoderStream, TextEncoderStream, CompressionStream, DecompressionStream };
