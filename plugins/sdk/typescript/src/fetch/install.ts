// Importing this file replaces the engine's `fetch`, which leaks WASI handles, with one over berth:runtime/http.

// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- an import cannot load ambient modules
/// <reference path="./wit.d.ts" />

import { AbortController, AbortSignal } from "./abort.ts";
import { inMemory } from "./content.ts";
import { fetch } from "./fetch.ts";
import { Headers } from "./headers.ts";
import { Request } from "./request.ts";
import { Response } from "./response.ts";
import { streamFrom, TextDecoderStream, TextEncoderStream, values } from "./streams.ts";
import { clearTimeout, setInterval, setTimeout } from "./timers.ts";

function define(target: object, members: Record<PropertyKey, unknown>): void {
  for (const key of Reflect.ownKeys(members)) {
    Object.defineProperty(target, key, { value: members[key], writable: true, configurable: true });
  }
}

define(globalThis, { fetch, Headers, Request, Response, AbortController, AbortSignal });
define(globalThis, { setTimeout, setInterval, clearTimeout, clearInterval: clearTimeout });
define(globalThis, { TextDecoderStream, TextEncoderStream });
define(ReadableStream, { from: streamFrom });
define(ReadableStream.prototype, { values, [Symbol.asyncIterator]: values });

// HTTP libraries tell the kinds of body apart by these tags.
define(FormData.prototype, { [Symbol.toStringTag]: "FormData" });
define(URLSearchParams.prototype, { [Symbol.toStringTag]: "URLSearchParams" });

// The engine's own needs a turn of the engine's loop, which it would not get while a request is awaited.
define(Blob.prototype, {
  stream(this: Blob) {
    return inMemory(() => this.bytes()).stream();
  },
});
