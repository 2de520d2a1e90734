// Makes a bundle fit the engine: async functions become generators, which the runtime's own Promise drives.

import type { Tools } from "./tools.ts";

/** Replaces the definitions of esbuild's helpers. Each begins a line, and its further lines are indented. */
export function replaceHelpers(code: string, helpers: Record<string, string>): string {
  for (const [name, definition] of Object.entries(helpers)) {
    const pattern = new RegExp(`^var (${name}) = (?:.*;$|.*\\n(?:(?: .*|\\}.*\\{)\\n)*\\}\\)?;$)`, "m");
    code = code.replace(pattern, (_, found: string) => `var ${found} = ${definition};`);
  }
  return code;
}

/** Libraries write an empty async generator only to reach the prototype of async iterators, so it must stay one. */
const PROTOTYPE_PROBE = /(getPrototypeOf\(\s*(?:\/[/*].*\n\s*)*)async function\* ?\(\) \{\s*\}/g;

export async function lower({ esbuild }: Tools, code: string): Promise<string> {
  const probed = code.replace(PROTOTYPE_PROBE, '$1(0, eval)("(async function* () {})")');
  const lowered = await esbuild.transform(probed, {
    target: "es2024",
    supported: { "async-await": false, "dynamic-import": false },
    logLevel: "silent",
  });
  const driven = lowered.code.replace(
    /^var (__async\d*) = \(__this, __arguments, generator\) => \{\n(?: .*\n)*\};$/m,
    "var $1 = globalThis.__berth.runAsync;",
  );
  // The engine keeps the text of every function.
  const small = await esbuild.transform(driven, { minifyWhitespace: true, lineLimit: 200, legalComments: "none" });
  return small.code;
}
