// Runs the project's tests with node:test. Each is bundled like the plugin, but with a host that runs in Node.

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";

import { BrowserBuilds } from "./browser.ts";
import { bundle } from "./bundle.ts";
import type { Compiled } from "./compile.ts";
import { run, SDK } from "./project.ts";

const FOLDER = "build/test";
const TESTING = join(SDK, "src/testing");

const REPLACED = {
  "berth-sdk/testing": join(TESTING, "index.ts"),
  "berth:plugin/host@1.0.0": join(TESTING, "host.ts"),
  "berth:plugin/kv@1.0.0": join(TESTING, "kv.ts"),
};

/** @param args For `node --test`, such as `--test-name-pattern=greet`. */
export async function test({ sources, tests }: Compiled, args: string[]): Promise<void> {
  if (tests.length === 0) throw new Error("there are no tests: tsconfig.json includes no *.test.ts file");
  rmSync(FOLDER, { recursive: true, force: true });
  const browser = new BrowserBuilds();
  const files: string[] = [];
  for (const source of tests) {
    const file = join(FOLDER, `${relative(".", source).replaceAll("..", "_")}.mjs`);
    const input = `${file}.entry.ts`;
    const imports = [join(TESTING, "globals.ts"), resolve(source)].map((path) => `import ${JSON.stringify(path)};\n`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(input, imports.join(""));
    const { code, map } = await bundle({ input, file, sources, replaced: REPLACED, browser });
    const encodedMap = Buffer.from(JSON.stringify(map)).toString("base64");
    writeFileSync(file, `${code}\n//# sourceMappingURL=data:application/json;base64,${encodedMap}\n`);
    files.push(file);
  }
  // A timer that the plugin never clears, such as one that sweeps a cache, must not keep the run from ending.
  run(process.execPath, ["--enable-source-maps", "--test", "--test-force-exit", ...args, ...files]);
}
