// Bundles the project's files, with their derived arguments, and its packages.

import { join, resolve } from "node:path";

import type { BrowserBuilds } from "./browser.ts";
import type { Builtins } from "./builtins.ts";
import { packageFile, SDK, TEST_FILE } from "./project.ts";
import { build, type Chunk, type Log, type Plugin } from "./rolldown.ts";

export interface Bundling {
  input: string;
  /** Where the bundle will be. The paths in its source map are relative to that. */
  file: string;
  /** The new text of the files that the compiler changed. */
  sources: Record<string, string>;
  /** Modules that are replaced by a file, or left outside the bundle under another name. */
  replaced: Record<string, string | { id: string; external: true }>;
  browser: BrowserBuilds;
  /** Absent where the bundle runs in Node, which has its own. */
  builtins?: Builtins;
}

/** Without a module, the bundle would fail later with a message that says less. */
const FATAL_LOGS = ["UNRESOLVED_IMPORT"];

/** In Node too, so that a unit test's host gets these requests. The test itself has the real modules. */
const HTTP_CLIENT: Plugin = {
  name: "HTTP client",
  resolveId(id, importer = "") {
    const name = /^(?:node:)?(https?)$/.exec(id)?.[1];
    return name && !TEST_FILE.test(importer) ? join(SDK, `src/node/http/${name}.ts`) : null;
  },
};

export async function bundle(bundling: Bundling): Promise<Chunk> {
  const { input, file, sources, browser, builtins } = bundling;
  const replaced: Bundling["replaced"] = {
    ...bundling.replaced,
    "berth-sdk": join(SDK, "src/index.ts"),
    "node-fetch": join(SDK, "src/node/node-fetch.ts"),
    undici: join(SDK, "src/node/undici.ts"),
    "unenv/node/http": packageFile("unenv", "dist/runtime/node/http.mjs"),
    "unenv/node/https": packageFile("unenv", "dist/runtime/node/https.mjs"),
  };
  const project: Plugin = {
    name: "berth",
    resolveId: (id) => (Object.hasOwn(replaced, id) ? replaced[id] : null),
    load: (id) => sources[resolve(id)],
  };
  for (;;) {
    const logs: Log[] = [];
    const { output } = await build({
      input,
      platform: builtins ? "neutral" : "node",
      external: [/^wasi:(?!filesystem\/preopens)/],
      resolve: { mainFields: ["module", "main"] },
      plugins: [project, browser.plugin(), HTTP_CLIENT, builtins?.plugins()],
      transform: builtins?.transform(),
      checks: { pluginTimings: false, eval: false, toleratedTransform: false },
      onLog: (_level: string, log: Log) => logs.push(log),
      write: false,
      output: { file, format: "esm", codeSplitting: false, sourcemap: "hidden", comments: false },
    });
    if ([browser.foundMore(), builtins?.foundMore()].includes(true)) continue;
    for (const { message } of logs) console.error(message);
    if (logs.some(({ code = "" }) => FATAL_LOGS.includes(code))) throw new Error("a module was not found");
    return output[0];
  }
}
