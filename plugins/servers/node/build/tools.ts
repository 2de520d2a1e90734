// The build's own tools and the runtime's libraries, at the versions in package.json.

import { createRequire } from "node:module";
import { join } from "node:path";

import type * as codec from "@jridgewell/sourcemap-codec";
import type * as acorn from "acorn";
import type * as walker from "acorn-walk";
import type * as componentizer from "componentize-qjs";
import type * as esbuild from "esbuild";

import { readText } from "./files.ts";
import { install } from "./npm.ts";

/** The folder that has build/, runtime/ and wit/. */
export const HOME = join(import.meta.dirname, "..");

export interface Tools {
  esbuild: typeof esbuild;
  componentize: typeof componentizer.componentize;
  decodeMappings: typeof codec.decode;
  parse: typeof acorn.parse;
  walk: typeof walker.fullAncestor;
  /** Their node_modules. */
  libraries: string;
}

export function installTools(cache: string): Tools {
  const folder = install(cache, "the build's tools", { "package.json": readText(join(HOME, "package.json")) });
  const require = createRequire(join(folder, "package.json"));
  return {
    esbuild: require("esbuild") as typeof esbuild,
    componentize: (require("componentize-qjs") as typeof componentizer).componentize,
    decodeMappings: (require("@jridgewell/sourcemap-codec") as typeof codec).decode,
    parse: (require("acorn") as typeof acorn).parse,
    walk: (require("acorn-walk") as typeof walker).fullAncestor,
    libraries: join(folder, "node_modules"),
  };
}
