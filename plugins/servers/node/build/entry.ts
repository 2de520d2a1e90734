// Finds the file that starts the server.

import { realpathSync, statSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";

import { BuildError, filesIn, isFile, readText } from "./files.ts";
import type { Source } from "./source.ts";

const ENDINGS = [".ts", ".mts", ".cts", ".tsx", ".js", ".mjs", ".cjs"];
const USUAL_NAMES = ["index", "server", "main"].flatMap((name) => [name, `src/${name}`]);

export function findEntry(source: Source, wanted: string | undefined): string {
  const { root, manifest } = source;
  const { bin = {}, name = "" } = manifest;
  const bins = new Map(Object.entries(typeof bin === "string" ? { [name.replace(/^@.*\//, "")]: bin } : bin));
  const choices = (): string => [...bins.keys(), ...usualFiles(source)].join(", ") || "none";

  if (wanted !== undefined) {
    const file = locate(source, bins.get(wanted) ?? wanted);
    if (file) return file;
    throw new BuildError(`--entry ${wanted} is neither a bin of the package nor a file. The candidates: ${choices()}`);
  }

  if (bins.size > 0) {
    // As npx chooses.
    const only = new Set(bins.values()).size === 1 ? [...bins.values()][0] : bins.get(name.replace(/^@.*\//, ""));
    if (only === undefined) throw new BuildError(`Choose a bin with --entry: ${[...bins.keys()].join(", ")}`);
    const file = locate(source, only);
    if (file) return file;
    throw new BuildError(`${only} does not exist, and its source was not found. Build it, or give --entry FILE.`);
  }

  const started = /(?:^|\s)([\w./-]+\.[cm]?[jt]s)(?=\s|$)/.exec(manifest.scripts?.start ?? "")?.[1];
  for (const named of [started, manifest.main]) {
    const file = named !== undefined && locate(source, named);
    if (file) return file;
  }

  const [first, ...others] = usualFiles(source);
  if (first === undefined) throw new BuildError(`No server was found in ${root}. Name its file with --entry.`);
  if (others.length > 0) throw new BuildError(`Choose a file with --entry: ${choices()}`);
  return realpathSync(join(root, first));
}

function usualFiles({ root }: Source): string[] {
  const usual = USUAL_NAMES.flatMap((name) => ENDINGS.map((ending) => name + ending));
  return usual.filter((file) => isFile(join(root, file)));
}

/** The file itself, or its source if that has not been built since it changed. */
function locate({ root, isPublished }: Source, name: string): string | undefined {
  const built = [name, `${name}.js`, `${name}/index.js`].map((file) => resolve(root, file)).find(isFile);
  const original = isPublished ? undefined : sourceOf(root, name);
  const file = built && original && !hasNewerFile(dirname(original), built) ? built : (original ?? built);
  return file && realpathSync(file);
}

function hasNewerFile(folder: string, than: string): boolean {
  const time = statSync(than).mtimeMs;
  return filesIn(folder).some((file) => /\.[cm]?tsx?$/.test(file) && statSync(file).mtimeMs > time);
}

function sourceOf(root: string, name: string): string | undefined {
  const tsconfig = isFile(join(root, "tsconfig.json")) ? readText(join(root, "tsconfig.json")) : "";
  // A pattern, because the file may have comments.
  const option = (key: string): string[] =>
    new RegExp(`"${key}"\\s*:\\s*"(.*?)"`).exec(tsconfig.replace(/^\s*\/[/*].*/gm, ""))?.slice(1) ?? [];
  const stem = resolve(root, name).replace(/\.[cm]?js$/, "");
  const outputs = [...option("outDir"), "dist", "build", "lib", "out"].map((folder) => resolve(root, folder));
  const output = outputs.find((folder) => stem.startsWith(folder + sep));
  if (output === undefined) return [".ts", ".mts", ".cts"].map((ending) => stem + ending).find(isFile);
  const stems = [...option("rootDir"), "src", "."].map((folder) => resolve(root, folder, relative(output, stem)));
  return stems.flatMap((path) => ENDINGS.map((ending) => path + ending)).find(isFile);
}
