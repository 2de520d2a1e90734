// Makes a bundle fit the engine: async functions become generators, which the runtime's own Promise drives.

import type { Tools } from "./tools.ts";

/** Keeps the number of lines, so that the source map stays true. */
function inPlaceOf(old: string, text: string): string {
  return text + "\n".repeat(old.split("\n").length - text.split("\n").length);
}

/** Replaces the definitions of esbuild's helpers. Each begins a line, and its further lines are indented. */
export function replaceHelpers(code: string, helpers: Record<string, string>): string {
  for (const [name, definition] of Object.entries(helpers)) {
    const pattern = new RegExp(`^var ${name} = (?:.*;$|.*\\n(?:(?: .*|\\}.*\\{)\\n)*\\}\\)?;$)`, "m");
    code = code.replace(pattern, (old) => inPlaceOf(old, `var ${name} = ${definition};`));
  }
  return code;
}

/** Libraries write an empty async generator only to reach the prototype of async iterators, so it must stay one. */
const PROTOTYPE_PROBE = /(getPrototypeOf\(\s*(?:\/[/*].*\n\s*)*)async function\* ?\(\) \{\s*\}/g;

const ASYNC_HELPER = /^var (__async\d*) = \(__this, __arguments, generator\) => \{\n(?: .*\n)*\};$/m;

/** If the code ends in a source map, the result's map leads back through that too. */
export async function lower({ esbuild }: Tools, code: string): Promise<{ code: string; map: string }> {
  const probed = code.replace(PROTOTYPE_PROBE, (old, call: string) =>
    inPlaceOf(old, `${call}(0, eval)("(async function* () {})")`),
  );
  const options = { sourcesContent: false, logLevel: "silent" } as const;
  const supported = { "async-await": false, "dynamic-import": false };
  const lowered = await esbuild.transform(probed, { ...options, target: "es2024", supported, sourcemap: "inline" });
  const driven = lowered.code.replace(ASYNC_HELPER, (old, name: string) =>
    inPlaceOf(old, `var ${name} = globalThis.__berth.runAsync;`),
  );
  // The engine keeps the text of every function.
  const small = { minifyWhitespace: true, lineLimit: 200, legalComments: "none" } as const;
  return esbuild.transform(driven, { ...options, ...small, sourcemap: "external" });
}
