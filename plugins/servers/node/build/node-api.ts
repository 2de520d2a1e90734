// Node's functions: which there are, and which of them the server uses.

import { builtinModules, createRequire } from "node:module";

import type { ModuleOutline } from "../runtime/node/catalog.ts";
import { membersUsed, testsFor } from "./scan.ts";

/** The names that Node's modules have in the Node that runs the build, and their constants. */
function outlineNode(): Record<string, ModuleOutline> {
  const require = createRequire(import.meta.url);
  const outlines: Record<string, ModuleOutline> = {};
  for (const name of [...builtinModules, "node:sqlite"].filter((name) => !/^_|test/.test(name))) {
    const outline: ModuleOutline = { functions: [], data: {} };
    outlines[name.replace(/^node:/, "")] = outline;
    try {
      const members = require(name) as Record<string, unknown>;
      for (const key of Object.keys(members).filter((key) => !key.startsWith("_"))) {
        if (typeof members[key] === "function") outline.functions.push(key);
        else if (/^([A-Z][A-Z\d_]+|constants|codes)$/.test(key)) outline.data[key] = members[key];
      }
    } catch {
      // Some need a flag. They stay empty.
    }
  }
  return outlines;
}

export const OUTLINES = outlineNode();

/** Each has the form `module.name`. */
export interface Uses {
  needed: string[];
  /** The file looks if these exist. */
  optional: string[];
}

export function usesIn(text: string): Uses {
  const uses: Uses = { needed: [], optional: [] };
  for (const [module, { functions }] of Object.entries(OUTLINES)) {
    for (const [spelling, name] of membersUsed(text, module)) {
      if (!functions.includes(name)) continue;
      // A class must be there, for `extends` and `instanceof`.
      const isOptional = !/^[A-Z]/.test(name) && testsFor(text, spelling);
      (isOptional ? uses.optional : uses.needed).push(`${module}.${name}`);
    }
  }
  return uses;
}
