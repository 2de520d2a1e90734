// Builds the project in the current folder into plugin.wasm. Node runs this file as it is.

import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

import { packageFile, SDK, SOURCES } from "./project.ts";

function run(command: string, args: string[], shell = false): void {
  const { status, error } = spawnSync(command, args, { stdio: "inherit", shell });
  if (error) console.error(`${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

if (!existsSync("node_modules")) {
  // On Windows npm is a script, which needs a shell.
  run("npm", ["install", "--include=dev", "--no-audit", "--no-fund"], process.platform === "win32");
}

// Imported only now, because it needs the packages.
const { compile } = await import("./compile.ts");
const { sources, errors } = compile("tsconfig.json");
if (errors.length > 0) {
  console.error(errors.join("\n"));
  process.exit(1);
}

mkdirSync(dirname(SOURCES), { recursive: true });
writeFileSync(SOURCES, JSON.stringify(sources));
writeFileSync(
  "build/entry.ts",
  `import { world } from ${JSON.stringify(join(SDK, "src/component.ts"))};
import plugin from "../src/index.ts";
export const { describe, handle } = world(plugin);
`,
);
// A copy, because jco edits the world when a dependency imports a Node module.
rmSync("build/wit", { recursive: true, force: true });
cpSync(resolve(SDK, "../../wit"), "build/wit", { recursive: true });

run(process.execPath, [
  ...process.execArgv,
  ...["--import", import.meta.resolve("./glue.ts")],
  packageFile("@bytecodealliance/jco", "dist/jco.js"),
  ...["componentize", "build/entry.ts", "--wit", "build/wit", "--out", "plugin.wasm"],
  ...["--bundle-config", join(SDK, "compiler/bundle.ts")],
  // Otherwise the component would export an HTTP server as well.
  ...["--disable", "fetch-event"],
]);
