// Makes a bundle fit the engine: async functions become generators, which the runtime's own Promise drives.

import { reuseAsyncBodies } from "./async-functions.ts";
import { type Edit, inPlaceOf, type Node, rewrite } from "./rewrite.ts";
import type { Tools } from "./tools.ts";
import { preferVar } from "./variables.ts";

/** Replaces the definitions of esbuild's helpers. Each begins a line, and its further lines are indented. */
export function replaceHelpers(code: string, helpers: Record<string, string>): string {
  for (const [name, definition] of Object.entries(helpers)) {
    const pattern = new RegExp(`^var ${name} = (?:.*;$|.*\\n(?:(?: .*|\\}.*\\{)\\n)*\\}\\)?;$)`, "m");
    code = code.replace(pattern, (old) => inPlaceOf(old, `var ${name} = ${definition};`));
  }
  return code;
}

/** Names matter for classes, which errors report. Naming every closure would slow every call. */
function leaveFunctionsUnnamed(node: Node, _: Node[], code: string): Edit[] {
  if (node.type !== "CallExpression" || node.callee.type !== "Identifier" || node.callee.name !== "__name") return [];
  const [target, name] = node.arguments;
  if (!target || !name || target.type === "ThisExpression") return [];
  return [
    { start: node.callee.start, end: node.callee.end, text: "" },
    { start: code.lastIndexOf(",", name.start), end: name.end, text: "" },
  ];
}

/** Libraries write an empty async generator only to reach the prototype of async iterators, so it must stay one. */
const PROTOTYPE_PROBE = /(getPrototypeOf\(\s*(?:\/[/*].*\n\s*)*)async function\* ?\(\) \{\s*\}/g;

const ASYNC_HELPER = /^var (__async\d*) = \(__this, __arguments, generator\) => \{\n(?: .*\n)*\};$/m;

/**
 * If the code ends in a source map, the result's map leads back through that too. `reach` may wrap the expression by
 * which the code takes a function of runtime/engine/async.ts when it loads.
 */
export async function lower(
  tools: Tools,
  code: string,
  reach = (driver: string) => driver,
): Promise<{ code: string; map: string }> {
  const { esbuild } = tools;
  const probed = code.replace(PROTOTYPE_PROBE, (old, call: string) =>
    inPlaceOf(old, `${call}(0, eval)("(async function* () {})")`),
  );
  const options = { sourcesContent: false, logLevel: "silent" } as const;
  const supported = { "async-await": false, "dynamic-import": false };
  const lowered = await esbuild.transform(probed, { ...options, target: "es2024", supported, sourcemap: "inline" });
  const helper = ASYNC_HELPER.exec(lowered.code)?.[1] ?? "";
  const drivers = Object.entries({ [helper]: "runAsync", __berthSteps: "runGenerator", __berthAtOnce: "runAtOnce" });
  const definitions = drivers.map(([name, driver]) => `var ${name} = ${reach(`globalThis.__berth.${driver}`)};`);
  const driven = lowered.code.replace(ASYNC_HELPER, (old) => inPlaceOf(old, definitions.join(" ")));
  const tuned = rewrite(tools, driven, [leaveFunctionsUnnamed, reuseAsyncBodies(helper), preferVar()]);
  // The engine keeps the text of every function.
  const small = { minifyWhitespace: true, lineLimit: 200, legalComments: "none" } as const;
  return esbuild.transform(tuned, { ...options, ...small, sourcemap: "external" });
}
