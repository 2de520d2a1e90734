// The SDKs' stdio transport copies each chunk of input, looks for the end of a line, and decodes it. A message from
// the host is one line, whose text is known. build/adapt/ puts these functions in, to hand it over as it is.

interface ReadBuffer {
  _buffer?: Uint8Array;
  _maxBufferSize?: number;
  /** A line that comes before those of `_buffer`. */
  __line?: string;
  /** The `append` that takes `NO_CHUNK`, which a subclass may have replaced. */
  __append?: unknown;
  append: (this: ReadBuffer, chunk: unknown) => void;
  readMessage: (this: ReadBuffer) => unknown;
  clear: (this: ReadBuffer) => void;
}

interface Reader {
  transport: { _readBuffer?: ReadBuffer };
  /** Its listener for the input's data, which only appends a chunk to the buffer and reads the messages there. */
  listener?: (chunk: unknown) => void;
}

/** Takes the place of a chunk when the buffer has the line already. */
const NO_CHUNK = {};
/** The most bytes of UTF-8 for one unit of UTF-16. */
const BYTES_PER_UNIT = 3;

let reader: Reader | undefined;

/** The transport sets the result's listener. */
export function noteReader(transport: Reader["transport"]): Reader {
  reader = { transport };
  return reader;
}

/** Returns false, having done nothing, unless `listener` is the SDK's and its buffer would take the line whole. */
export function handOver(line: string, listener: unknown): boolean {
  if (reader?.listener === undefined || reader.listener !== listener) return false;
  const buffer = reader.transport._readBuffer;
  if (buffer?.__append === undefined || buffer.__append !== buffer.append) return false;
  if (buffer.__line !== undefined || buffer._buffer?.length) return false;
  if (line.length * BYTES_PER_UNIT >= (buffer._maxBufferSize ?? Infinity)) return false;
  buffer.__line = line;
  reader.listener(NO_CHUNK);
  return true;
}

export function skipDecoding(prototype: ReadBuffer, deserialize: (line: string) => unknown): void {
  const { append, readMessage, clear } = prototype;
  prototype.append = function (chunk) {
    if (chunk !== NO_CHUNK) append.call(this, chunk);
  };
  prototype.__append = prototype.append;
  prototype.readMessage = function () {
    const line = this.__line;
    if (line === undefined) return this._buffer?.length ? readMessage.call(this) : null;
    this.__line = undefined;
    return deserialize(line);
  };
  prototype.clear = function () {
    this.__line = undefined;
    clear.call(this);
  };
}
