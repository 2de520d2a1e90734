// All of Node's globals.

import "./globals-engine.ts";
import "./globals-core.ts";
import "./intl/install.ts";

import structuredClone from "@ungap/structured-clone";

import { CryptoKey, webcrypto } from "./node/crypto/web.ts";
import { performance } from "./node/perf_hooks.ts";
import { console } from "./node/stdio.ts";
import { Blob, File, FormData } from "./web/blob.ts";
import { fetch, Request, Response } from "./web/fetch.ts";
import { Headers } from "./web/headers.ts";
import streams from "./web/streams.ts";

const navigator = { userAgent: "Node.js/22", platform: "linux", language: "en-US", hardwareConcurrency: 1 };

const GLOBALS = {
  ...{ console, performance, navigator, structuredClone, crypto: webcrypto, CryptoKey },
  ...{ fetch, Request, Response, Headers, Blob, File, FormData },
  ...streams,
};

for (const [name, value] of Object.entries(GLOBALS)) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}
