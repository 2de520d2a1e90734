import { hasCode, systemError } from "./errors.ts";
import { copyFileSync, statSync, unlinkSync } from "./files.ts";
import { absolute, at, FOLLOW, type Path, textOf } from "./paths.ts";
import { Dirent } from "./stats.ts";

interface Options {
  recursive?: boolean;
  force?: boolean;
  withFileTypes?: boolean;
}

export function readdirSync(path: Path, options?: Options | string | null): string[] | Dirent[] {
  const { recursive, withFileTypes }: Options = typeof options === "object" && options ? options : {};
  const folder = textOf(path);
  const found = entries(folder).map((entry) => ({ entry, below: entry.name }));
  // The loop also visits what it appends.
  for (const { entry, below } of recursive ? found : []) {
    if (!entry.isDirectory()) continue;
    for (const inner of entries(joined(folder, below))) found.push({ entry: inner, below: `${below}/${inner.name}` });
  }
  return withFileTypes ? found.map(({ entry }) => entry) : found.map(({ below }) => below);
}

/** With `recursive`, returns the first folder that it made. */
export function mkdirSync(path: Path, options?: Options | number | string | null): string | undefined {
  if (typeof options !== "object" || !options?.recursive) {
    at("mkdir", path, (root, below) => root.createDirectoryAt(below));
    return undefined;
  }
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  const folder = absolute(path);
  const first = folder === "/" ? undefined : mkdirSync(absolute(`${folder}/..`), options);
  mkdirSync(path);
  return first ?? folder;
}

export function mkdtempSync(prefix: string): string {
  for (;;) {
    const path = prefix + crypto.randomUUID().slice(0, 6);
    try {
      mkdirSync(path);
      return path;
    } catch (error) {
      if (!hasCode(error, "EEXIST")) throw error;
    }
  }
}

export function rmdirSync(path: Path, options?: Options): void {
  if (options?.recursive) rmSync(path, options);
  else at("rmdir", path, (root, below) => root.removeDirectoryAt(below));
}

export function rmSync(path: Path, options: Options = {}): void {
  const stats = statSync(path, { throwIfNoEntry: !options.force });
  if (!stats) return;
  if (!stats.isDirectory()) return unlinkSync(path);
  if (!options.recursive) throw systemError("is-directory", "rm", textOf(path));
  for (const { name } of entries(textOf(path))) rmSync(joined(textOf(path), name), options);
  rmdirSync(path);
}

export function cpSync(from: Path, to: Path, options: Options = {}): void {
  if (!statSync(from)?.isDirectory()) {
    mkdirSync(`${absolute(to)}/..`, { recursive: true });
    return copyFileSync(from, to);
  }
  if (!options.recursive) throw systemError("is-directory", "cp", textOf(from));
  if (`${absolute(to)}/`.startsWith(joined(absolute(from), ""))) throw systemError("invalid", "cp", textOf(to));
  mkdirSync(to, { recursive: true });
  for (const { name } of entries(textOf(from))) cpSync(joined(textOf(from), name), joined(textOf(to), name), options);
}

function entries(folder: string): Dirent[] {
  return at("scandir", folder, (root, below) => {
    const descriptor = root.openAt(FOLLOW, below, { directory: true }, { read: true, write: false });
    const stream = descriptor.readDirectory();
    const found: Dirent[] = [];
    for (let entry = stream.readDirectoryEntry(); entry; entry = stream.readDirectoryEntry()) {
      found.push(new Dirent(entry.type, entry.name, folder));
    }
    stream[Symbol.dispose]();
    descriptor[Symbol.dispose]();
    return found.sort((a, b) => (a.name < b.name ? -1 : 1));
  });
}

function joined(folder: string, name: string): string {
  return folder.endsWith("/") ? folder + name : `${folder}/${name}`;
}
