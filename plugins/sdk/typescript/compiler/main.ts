// Builds the project in the current folder into plugin.wasm, or with the argument `test` runs its unit tests.
// Node runs this file as it is.

import { installPackages } from "./project.ts";

installPackages();

// The rest is imported only now, because it needs the packages.
const { compile } = await import("./compile.ts");
const [command, ...args] = process.argv.slice(2);
const compiled = compile("tsconfig.json", { withTests: command === "test" });
for (const warning of compiled.warnings) console.error(`warning: ${warning}`);
try {
  if (compiled.errors.length > 0) throw new Error(compiled.errors.join("\n"));
  if (command === "test") await (await import("./test.ts")).test(compiled, args);
  else await (await import("./build.ts")).build(compiled);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exit(1);
}
