// Loaded into jco's process, to speed up one function of the bindings that it generates.
//
// Before it hands a string to the host, that function measures it with a loop in JavaScript. The engine only
// interprets, so the loop is the largest cost of a call. Bindings without that function are left as they are.

import { pathToFileURL } from "node:url";

import { packageFile } from "./project.ts";

interface Splicer {
  spliceBindings: (...args: unknown[]) => { jsBindings: string };
}

const ORIGINAL = "function _utf8AllocateAndEncode(s, realloc, memory) {";
const REPLACEMENT = `${ORIGINAL}
  if (typeof s !== "string" || s === "") return slowEncode(s, realloc, memory);
  const bytes = TEXT_ENCODER_UTF8.encode(s);
  const len = bytes.length;
  const ptr = realloc(0, 0, 1, len);
  new Uint8Array(memory.buffer, ptr, len).set(bytes);
  return { ptr, len };
}
function slowEncode(s, realloc, memory) {`;

const file = packageFile("@bytecodealliance/componentize-js", "lib/spidermonkey-embedding-splicer.js");
const { splicer } = (await import(pathToFileURL(file).href)) as { splicer: Splicer };
const { spliceBindings } = splicer;
splicer.spliceBindings = (...args) => {
  const spliced = spliceBindings(...args);
  return { ...spliced, jsBindings: spliced.jsBindings.replace(ORIGINAL, REPLACEMENT) };
};
