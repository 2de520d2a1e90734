// Finds modules that the server may load in ways that the bundler cannot follow.

import { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path";

import { filesIn, totalBytes } from "./files.ts";
import type { Layout } from "./layout.ts";

const COMPUTED_IMPORT = /(?<![\w.$])import\((?:\s|\/\*.*?\*\/)*[\w$`]/;
const COMPUTED_REQUIRE = /(?<![\w.$])require\(\s*[\w$`]/;
const IS_CODE = /(?<!\.(?:d|test|spec|config))\.[cm]?[jt]s$/;
const IS_FOR_DEVELOPMENT = /[\\/](__tests__|tests?|examples?|scripts|coverage)[\\/]/;
/** More than this is not a folder of tools but other programs. */
const MAX_BYTES = 4 << 20;

/** Each file that is named in a call of one of these functions, with the name that the call gives it. */
function namedIn(file: string, text: string, callee: string, libraries: string[]): [string, string][] {
  const requires = [file, ...libraries.map((folder) => join(folder, "x.js"))].map((from) => createRequire(from));
  const calls = text.matchAll(new RegExp(`(?<![\\w$])${callee}\\(\\s*["']([^"'\\n]+)["']\\s*\\)`, "g"));
  return [...calls].flatMap(([, name = ""]): [string, string][] => {
    for (const require of isBuiltin(name) || name === "undici" ? [] : requires) {
      try {
        return [[require.resolve(name), name]];
      } catch {
        // It is only text, or the server will be told that there is no such module.
      }
    }
    return [];
  });
}

/** A pattern for what the file calls its `require`. */
function requireIn(text: string): string {
  const names = [...text.matchAll(/(?<![\w$])(\w+)\s*=\s*(?:\w+\.)?createRequire\w*\(/g)].map(([, name]) => name);
  return `(?:${["require", "createRequire\\([\\w.]+\\)", ...names].join("|")})`;
}

/** What a `require` from `createRequire` is asked for. */
export function requiredByHand(texts: Map<string, string>, libraries: string[]): Map<string, string> {
  const users = [...texts].filter(([, text]) => text.includes("createRequire"));
  return new Map(users.flatMap(([file, text]) => namedIn(file, text, requireIn(text), libraries)));
}

/** What `require.resolve` is asked for, usually to find a package's files. */
export function resolvedByHand(texts: Map<string, string>, libraries: string[]): Map<string, string> {
  const users = [...texts].filter(([, text]) => /createRequire|require\.resolve/.test(text));
  return new Map(users.flatMap(([file, text]) => namedIn(file, text, `${requireIn(text)}\\.resolve`, libraries)));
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
