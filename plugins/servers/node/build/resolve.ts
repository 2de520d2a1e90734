// Decides what each import of the server means: a file, one of Node's modules, or something that a plugin cannot have.

import { isBuiltin } from "node:module";
import { join } from "node:path";

import type { OnResolveArgs, OnResolveResult, Plugin, PluginBuild } from "esbuild";

import { isFile } from "./files.ts";
import type { Layout, Package } from "./layout.ts";

/** What packages with native code use to build or load it. */
const NATIVE_HELPERS = /^(bindings|nan|node-addon-api|node-gyp-build.*|prebuild-install|(@mapbox\/)?node-pre-gyp)$/;
/** Or they have a package with the code for each platform. */
const PLATFORM_PACKAGE = /(^|[-/])linux-x64(-gnu)?$/;

function isNative({ folder, manifest }: Package): boolean {
  return (
    Boolean(manifest.gypfile ?? manifest.napi) ||
    isFile(join(folder, "binding.gyp")) ||
    Object.keys(manifest.dependencies ?? {}).some((name) => NATIVE_HELPERS.test(name)) ||
    Object.keys(manifest.optionalDependencies ?? {}).some((name) => PLATFORM_PACKAGE.test(name))
  );
}

/** What takes the place of a module, by esbuild's namespace. */
const STAND_INS: Record<string, (name: string) => string> = {
  builtin: (name) => `module.exports = __berth.builtin(${name});`,
  native: (name) => `module.exports = __berth.unavailablePackage(${name});`,
  // Its importer can do without it, and learns so when the import fails.
  "optional-native": (name) => `module.exports = {}; throw __berth.notFound(${name});`,
  missing: (name) => `module.exports = {}; throw __berth.notFound(${name});`,
};

/** For a path as esbuild prints it. */
export function isStandIn(path: string): boolean {
  return Object.keys(STAND_INS).some((namespace) => path.startsWith(`${namespace}:`));
}

async function resolve(build: PluginBuild, layout: Layout, args: OnResolveArgs): Promise<OnResolveResult | undefined> {
  const { path, kind, importer, resolveDir } = args;
  // This is the question that it asked esbuild itself, below.
  if (args.pluginData === resolve) return undefined;
  if (isBuiltin(path) || path.startsWith("node:") || path === "undici") {
    return { path: path.replace(/^node:/, ""), namespace: "builtin" };
  }
  if (args.namespace !== "file" || !isFile(importer)) return undefined;
  const from = layout.packageOf(importer);
  if (path.endsWith(".node")) return { path: from.name, namespace: "optional-native" };
  const found = await build.resolve(path, { kind, importer, resolveDir, with: args.with, pluginData: resolve });
  if (found.errors.length > 0) {
    const isOptional =
      kind === "dynamic-import" || (kind === "require-call" && !(path in (from.manifest.dependencies ?? {})));
    return isOptional || from !== layout.own ? { path, namespace: "missing" } : undefined;
  }
  const to = found.namespace === "file" ? layout.packageOf(found.path) : from;
  // A path from a plugin would lose its package's `type`, which decides what a default import means.
  if (to === from || to === layout.own || !isNative(to)) return undefined;
  const isNeeded = kind === "import-statement" || to.name in (from.manifest.dependencies ?? {});
  return { path: to.name, namespace: isNeeded ? "native" : "optional-native" };
}

export function resolvePlugin(layout: Layout): Plugin {
  return {
    name: "resolve",
    setup(build) {
      build.onResolve({ filter: /./ }, (args) => resolve(build, layout, args));
      for (const [namespace, write] of Object.entries(STAND_INS)) {
        build.onLoad({ filter: /./, namespace }, ({ path }) => ({ contents: write(JSON.stringify(path)) }));
      }
    },
  };
}
