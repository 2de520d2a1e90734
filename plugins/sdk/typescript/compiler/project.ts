// Where things are. Packages belong to the project, which need not contain the SDK.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";

export const SDK = resolve(import.meta.dirname, "..");

/** The project's files as the bundler is to see them, by path. */
export const SOURCES = "build/sources.json";

export const requireInProject = createRequire(resolve("package.json"));

/** Finds a file whether or not its package exports it. */
export function packageFile(name: string, file: string): string {
  const found = requireInProject.resolve
    .paths(name)
    ?.map((folder) => join(folder, name, file))
    .find(existsSync);
  if (found === undefined) throw new Error(`${name} is not installed: run npm install`);
  return found;
}
