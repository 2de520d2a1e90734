// Bundles the runtime with its libraries.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import type { Plugin } from "esbuild";

import { readText } from "./files.ts";
import { lower } from "./lower.ts";
import { OUTLINES } from "./node-api.ts";
import { HOME, type Tools } from "./tools.ts";

const RUNTIME = join(HOME, "runtime");

/** The modules of Node that the libraries import. */
const OWN = ["buffer", "events", "process", "stream", "path", "util"];
const FROM_LIBRARIES: Record<string, string> = {
  string_decoder: 'require("string_decoder/lib/string_decoder.js")',
  querystring: 'require("unenv/node/querystring").default',
  "util/types": "{}",
  "abort-controller": "globalThis",
};

const nodeModules: Plugin = {
  name: "node",
  setup(build) {
    const filter = new RegExp(`^(node:)?(${[...OWN, ...Object.keys(FROM_LIBRARIES)].join("|")})/?$`);
    build.onResolve({ filter }, ({ path }) => ({ path: path.replace(/^node:|\/$/g, ""), namespace: "node" }));
    build.onLoad({ filter: /./, namespace: "node" }, ({ path }) => ({
      contents: `module.exports = ${FROM_LIBRARIES[path] ?? `require("./node/${path}.ts").default`};`,
      resolveDir: RUNTIME,
    }));
  },
};

async function bundle(tools: Tools, file: string): Promise<string> {
  const { outputFiles } = await tools.esbuild.build({
    entryPoints: [join(RUNTIME, file)],
    bundle: true,
    write: false,
    format: "esm",
    platform: "neutral",
    mainFields: ["module", "main"],
    nodePaths: [tools.libraries],
    absWorkingDir: tools.libraries,
    external: ["berth:*", "wasi:*"],
    define: { NODE_MODULES: JSON.stringify(OUTLINES) },
    tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: false } },
    plugins: [nodeModules],
    logLevel: "silent",
  });
  return outputFiles[0]!.text;
}

export async function bundleRuntime(tools: Tools): Promise<string> {
  // Its own async functions are defined before the module with their drivers has run.
  const lazily = (driver: string): string => `(a, b, c) => ${driver}(a, b, c)`;
  const { code } = await lower(tools, await bundle(tools, "main.ts"), lazily);
  return code;
}

/** The same for every plugin, so the host keeps it once. runtime/intl/zones.ts reads it. */
export function writeTimeZones({ libraries }: Tools, folder: string): void {
  const text = readText(join(libraries, "moment-timezone/data/packed/latest.json"));
  const { zones, links } = JSON.parse(text) as Record<"zones" | "links", string[]>;
  mkdirSync(folder, { recursive: true });
  const aliases = links.map((link) => link.split("|").reverse().join("|"));
  writeFileSync(join(folder, "zones.txt"), [...zones, ...aliases].join("\n"));
}
