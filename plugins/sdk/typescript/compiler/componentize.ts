// Runs componentize-js, and speeds up the bindings that it generates. The engine only interprets, so they are the
// largest cost of a small call. Bindings that lack the text to replace are left as they are.

import { tuned } from "./engine.ts";
import { importTool } from "./project.ts";

const COMPONENTIZE = "@bytecodealliance/componentize-js";

interface Splicer {
  spliceBindings: (engine: Uint8Array, ...args: unknown[]) => { jsBindings: string };
}

/** Before it hands a string to the host, this function measures it with a loop. */
const ENCODE = "function _utf8AllocateAndEncode(s, realloc, memory) {";
const FAST_ENCODE = `${ENCODE}
  if (typeof s !== "string" || s === "") return slowEncode(s, realloc, memory);
  const bytes = TEXT_ENCODER_UTF8.encode(s);
  const len = bytes.length;
  const ptr = realloc(0, 0, 1, len);
  new Uint8Array(memory.buffer, ptr, len).set(bytes);
  return { ptr, len };
}
function slowEncode(s, realloc, memory) {`;

/** Calls that build an object and then log nothing. */
const TRACING = /^ *_debugLog\(' ?\[Instruction::\w+\][^']*'(, \{[^{}]*\})?\);$/gm;

export async function componentize(sourcePath: string, witPath: string): Promise<Uint8Array> {
  // The splicer is itself a component, and reads the WIT through this shim.
  const shim = await importTool<{ _addPreopen: (guest: string, host: string) => void }>(
    "@bytecodealliance/preview2-shim",
    "dist/nodejs/filesystem.js",
  );
  shim._addPreopen("/", process.platform === "win32" ? "//" : "/");

  const { splicer } = await importTool<{ splicer: Splicer }>(COMPONENTIZE, "lib/spidermonkey-embedding-splicer.js");
  const { spliceBindings } = splicer;
  splicer.spliceBindings = (engine, ...args) => {
    const spliced = spliceBindings(tuned(engine), ...args);
    return { ...spliced, jsBindings: spliced.jsBindings.replace(ENCODE, FAST_ENCODE).replace(TRACING, "") };
  };

  const tool = await importTool<{ componentize: (options: object) => Promise<{ component: Uint8Array }> }>(
    COMPONENTIZE,
    "src/componentize.js",
  );
  // The runtime has its own `fetch`, and a plugin is not an HTTP server.
  const { component } = await tool.componentize({ sourcePath, witPath, disableFeatures: ["http", "fetch-event"] });
  return component;
}
