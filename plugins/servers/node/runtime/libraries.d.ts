// The engine's globals, and the libraries that have no types of their own.

/** What the server's bundle calls. main.ts fills it. */
declare const __berth: object;

declare const __cqjs: {
  runGc(): void;
  getMemoryUsage(): { mallocSize: number; memoryUsedSize: number };
};

declare module "events/events.js" {
  export { default } from "node:events";
}

declare module "readable-stream/lib/stream.js" {
  const stream: typeof import("node:stream");
  export default stream;
}

declare module "unenv/node/assert" {
  export { default } from "node:assert";
}

declare module "unenv/node/punycode" {
  const punycode: object;
  export default punycode;
}

declare module "path-browserify" {
  export { default } from "node:path";
}

declare module "@pkgjs/parseargs" {
  export { parseArgs } from "node:util";
}

declare module "@ungap/structured-clone" {
  export default structuredClone;
}

declare module "whatwg-url" {
  export { URL, URLSearchParams } from "node:url";
}

declare module "whatwg-url/lib/url-state-machine.js" {
  const parser: { basicURLParse: (input: string, options?: { stateOverride?: string }) => object | null };
  export default parser;
}

declare module "whatwg-url/lib/urlencoded.js" {
  const forms: {
    parseUrlencodedString: (query: string) => [string, string][];
    serializeUrlencoded: (pairs: [string, string][]) => string;
  };
  export default forms;
}
