// Finds modules that the server may load in ways that the bundler cannot follow.

import { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path";

import { filesIn, totalBytes } from "./files.ts";
import type { Layout } from "./layout.ts";

const REQUIRE_CALL = /\b\w*(?:require|Require)\w*(?:\([\w.]*\))?\(\s*["']([^"'\n]+)["']\s*\)/g;
const COMPUTED_IMPORT = /(?<![\w.$])import\((?:\s|\/\*.*?\*\/)*[\w$`]/;
const COMPUTED_REQUIRE = /(?<![\w.$])require\(\s*[\w$`]/;
const IS_CODE = /(?<!\.(?:d|test|spec|config))\.[cm]?[jt]s$/;
const IS_FOR_DEVELOPMENT = /[\\/](__tests__|tests?|examples?|scripts|coverage)[\\/]/;
/** More than this is not a folder of tools but other programs. */
const MAX_BYTES = 4 << 20;

/** What a `require` from `createRequire` is asked for: each file, with the name by which it is asked. */
export function requiredByHand(texts: Map<string, string>, libraries: string[]): Map<string, string> {
  const files = new Map<string, string>();
  for (const [file, text] of texts) {
    if (!text.includes("createRequire")) continue;
    const requires = [file, ...libraries.map((folder) => join(folder, "x.js"))].map(createRequire);
    for (const [, name = ""] of text.matchAll(REQUIRE_CALL)) {
      for (const require of isBuiltin(name) || name === "undici" ? [] : requires) {
        try {
          files.set(require.resolve(name), name);
          break;
        } catch {
          // It is only text, or the server will be told that there is no such module.
        }
      }
    }
  }
  return files;
}

/** A server that imports by computed names usually loads each file of one of its folders. */
export function importedByComputedName(texts: Map<string, string>, layout: Layout, entry: string): string[] {
  const computes = ([file, text]: [string, string]): boolean =>
    COMPUTED_IMPORT.test(text) || (layout.packageOf(file) === layout.own && COMPUTED_REQUIRE.test(text));
  if (![...texts].some(computes)) return [];
  const folder = dirname(entry);
  const files = filesIn(folder).filter(
    (file) => dirname(file) !== folder && IS_CODE.test(file) && !IS_FOR_DEVELOPMENT.test(file.slice(folder.length)),
  );
  return totalBytes(files) <= MAX_BYTES ? files : [];
}
