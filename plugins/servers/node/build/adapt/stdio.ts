// Has the SDKs' stdio transport exchange text with the runtime, in place of bytes with a stream.

/** See runtime/mcp/lines.ts. The pattern is for a ReadBuffer that only deserializes the line that it has decoded. */
function skipDecoding(code: string): string {
  const method = /(?<=\}\s*)readMessage\(\) \{[^]{0,800}?/.source;
  const decoding = /\.replace\(\/\\r\$\/, ['"]{2}\);\s*(?:this\._buffer = [^;]*;|try \{)/.source;
  const lastStep = /\s*return (deserializeMessage\d*)\(line\)/.source;
  return code.replace(
    new RegExp(method + decoding + lastStep, "g"),
    "static { __berth.skipDecoding(this.prototype, (line) => $1(line)); } $&",
  );
}

/** The pattern is for a listener that does nothing else with its chunk. */
function noteReader(code: string): string {
  const head = /(?<=_ondata = )\(chunk\) => \{\s*(?:try \{\s*)?/.source;
  const body = /this\._readBuffer\.append\(chunk\);\s*this\.processReadBuffer\(\);\s*\}/.source;
  return code.replace(new RegExp(head + body, "g"), "__berth.noteReader(this).listener = $&");
}

/** See `takeMessage` in runtime/mcp/stdio.ts. The pattern is for a `send` that only writes the message's line. */
function sendDirectly(code: string): string {
  const executor = /return (?<=[;{]\s*return )new Promise\(\(?resolve\d*(?:, reject\d*)?\)? => \{/.source;
  const firstStep = /\s*const json\d* = serializeMessage\d*\(message\);/.source;
  const writing = /\s*(?:let settled = false;[^]{0,700}?)?if \(this\._stdout\.write\(json\d*\)\)/.source;
  return code.replace(
    new RegExp(executor + firstStep + writing, "g"),
    "if (__berth.takeMessage(this._stdout, message)) return Promise.resolve(); $&",
  );
}

export const STDIO_CHANGES = [skipDecoding, noteReader, sendDirectly];
