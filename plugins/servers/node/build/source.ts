// Where the server's code and its packages are.

import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";

import { ancestors, BuildError, filesIn, isInside, type Manifest, readManifest, readText } from "./files.ts";
import { identify, install } from "./npm.ts";

export interface Source {
  root: string;
  manifest: Manifest;
  /** A project may have sources that are newer than what was built from them. */
  isPublished: boolean;
  /** Further node_modules folders in which to look. */
  libraries: string[];
}

export function fromPackage(cache: string, spec: string): Source {
  if (spec.startsWith("-")) throw new BuildError(`${spec} is not the name of a package`);
  const { name, version, integrity } = identify(spec);
  const isFromRegistry = spec === name || (spec.startsWith(`${name}@`) && !spec.slice(name.length).includes(":"));
  const wanted = isFromRegistry ? version : existsSync(spec) ? `file:${resolve(spec)}` : spec;
  const manifest = JSON.stringify({ description: integrity, dependencies: { [name]: wanted } });
  const root = join(install(cache, `${name} ${version}`, { "package.json": manifest }), "node_modules", name);
  return { root, manifest: readManifest(root), isPublished: true, libraries: [] };
}

export function fromProject(folder: string): Source {
  if (!existsSync(folder)) throw new BuildError(`${folder} does not exist`);
  const root = realpathSync(folder);
  return { root, manifest: readManifest(root), isPublished: false, libraries: [] };
}

/** What git ignores may be private, so it stays behind, unless it was built together with the entry. */
export function ownFiles({ root, isPublished }: Source, entry: string): string[] {
  if (isPublished) return filesIn(root);
  const args = ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"];
  // Without git, or outside a repository, nothing is printed.
  const printed = spawnSync("git", args, { cwd: root, encoding: "utf8" }).stdout ?? "";
  const ignored = printed
    .split("\0")
    .map((name) => resolve(root, name))
    .filter((path) => isInside(root, path) && path !== entry && !isInside(path, entry));
  return filesIn(root).filter((file) => !ignored.some((path) => path === file || isInside(path, file)));
}

/** A project whose packages are not installed gets them in the cache, so that its own folder stays as it is. */
export function withPackages(cache: string, source: Source, group: "dependencies" | "devDependencies"): Source {
  const { root, manifest } = source;
  const isInstalled = (name: string): boolean =>
    ancestors(root).some((folder) => existsSync(join(folder, "node_modules", name)));
  if (source.isPublished || Object.keys(manifest[group] ?? {}).every(isInstalled)) return source;

  const { name, version, overrides } = manifest;
  const copy = {
    ...{ name, version, overrides },
    dependencies: portable(root, manifest.dependencies),
    devDependencies: portable(root, manifest.devDependencies, true),
    optionalDependencies: portable(root, manifest.optionalDependencies, true),
  };
  const files: Record<string, string> = { "package.json": JSON.stringify(copy) };
  for (const file of ["package-lock.json", "npm-shrinkwrap.json", "yarn.lock", ".npmrc"]) {
    if (existsSync(join(root, file))) files[file] = readText(join(root, file));
  }
  const flags = [group === "dependencies" ? "--omit=dev" : "--include=dev"];
  return { ...source, libraries: [join(install(cache, `the project's ${group}`, files, flags), "node_modules")] };
}

/** The same versions, for a package.json in another folder. */
function portable(root: string, versions: Record<string, string> = {}, mayDrop = false): Record<string, string> {
  const entries = Object.entries(versions).flatMap(([name, version]): [string, string][] => {
    const local = /^(?:file:|link:|(?=\.\.?\/))(.*)/.exec(version);
    if (local) return [[name, `file:${resolve(root, local[1] ?? "")}`]];
    if (!/^(workspace|catalog):/.test(version)) return [[name, version]];
    if (mayDrop) return [];
    throw new BuildError(`${name} comes from the workspace. Install the project's packages, and build again.`);
  });
  return Object.fromEntries(entries);
}
