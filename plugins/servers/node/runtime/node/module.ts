// `require` at run time, for what the bundler could not see. It finds Node's modules, bundled files and JSON files.

import { modules } from "../engine/modules.ts";
import fs from "./fs.ts";
import path from "./path.ts";
import url from "./url.ts";

/** builtins.ts fills this. */
export const builtins = new Map<string, unknown>();

/** For a name such as a package's, the path of its file. */
export const resolutions = new Map<string, string>();

const ENDINGS = ["", ".js", ".cjs", ".mjs", ".ts", ".json", "/index.js", "/index.ts"];

function isBuiltin(name: string): boolean {
  return builtins.has(name.replace(/^node:/, ""));
}

export function notFound(name: string): Error {
  const error = new Error(`Cannot find module '${name}'. A berth plugin has only the modules that its build found.`);
  return Object.assign(error, { code: "MODULE_NOT_FOUND" });
}

function resolve(folder: string, name: string): string {
  if (isBuiltin(name)) return name;
  const plain = name.startsWith("file:") ? url.fileURLToPath(name) : name;
  const base = /^[./]/.test(plain) ? path.resolve(folder, plain) : `/app/node_modules/${plain}`;
  const candidates = [base.replace(/\.js$/, ".ts"), ...ENDINGS.map((ending) => base + ending)];
  const found =
    resolutions.get(plain) ??
    candidates.find((file) => modules.exporters.has(file)) ??
    candidates.find((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile());
  if (found === undefined) throw notFound(name);
  return found;
}

export function createRequire(from: string | URL): (name: string) => unknown {
  const file = String(from).startsWith("file:") ? url.fileURLToPath(from) : String(from);
  const folder = file.endsWith("/") ? file : path.dirname(file);
  const cache: Record<string, { exports: unknown }> = {};
  const require = (name: string): unknown => {
    if (isBuiltin(name)) return builtins.get(name.replace(/^node:/, ""));
    const found = resolve(folder, name);
    const load = modules.exporters.get(found);
    if (load) return load();
    if (!found.endsWith(".json")) throw notFound(name);
    cache[found] ??= { exports: JSON.parse(String(fs.readFileSync(found)).replace(/^\ufeff/, "")) };
    return cache[found].exports;
  };
  Object.defineProperty(require, "main", { get: () => modules.main });
  return Object.assign(require, { resolve: (name: string) => resolve(folder, name), cache, extensions: {} });
}

export default {
  createRequire,
  isBuiltin,
  get builtinModules(): string[] {
    return [...builtins.keys()];
  },
  // There is nothing to cache or to bring up to date.
  enableCompileCache: () => ({ status: 3 }),
  syncBuiltinESMExports: () => {},
};
