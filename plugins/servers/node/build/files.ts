// Reading a project's files.

import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, sep } from "node:path";

/** A fault that the user can put right. Only its message is shown. */
export class BuildError extends Error {}

/** The members of package.json that the build reads. */
export interface Manifest {
  name?: string;
  version?: string;
  main?: string;
  bin?: string | Record<string, string>;
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  overrides?: object;
  gypfile?: boolean;
  napi?: object;
}

export function readText(file: string): string {
  return readFileSync(file, "utf8").replace(/^\ufeff/, "");
}

export function readManifest(folder: string): Manifest {
  const file = join(folder, "package.json");
  if (!existsSync(file)) return {};
  try {
    return JSON.parse(readText(file)) as Manifest;
  } catch (error) {
    throw new BuildError(`${file}: ${(error as Error).message}`);
  }
}

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function isInside(folder: string, path: string): boolean {
  return path.startsWith(folder + sep);
}

/** The folder itself, and each one above it. */
export function ancestors(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...ancestors(dirname(folder))];
}

/** The files below a folder, without installed packages and hidden files. Links lead only to files inside it. */
export function filesIn(folder: string, root = folder): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.name.startsWith(".") || entry.name === "node_modules") return [];
    if (entry.isDirectory()) return filesIn(path, root);
    return isFile(path) && isInside(root, realpathSync(path)) ? [path] : [];
  });
}

export function totalBytes(files: Iterable<string>): number {
  return [...files].reduce((sum, file) => sum + statSync(file).size, 0);
}
