// What is done to files and folders by their paths.

import { constants } from "unenv/node/fs/promises";

import { randomBytes } from "../../engine/random.ts";
import path from "../path.ts";
import { readFile, writeFile } from "./files.ts";
import { attempt, Dirent, fileError, nameOf, type Path, relative, Stats } from "./wasi.ts";

function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as { code: string }).code);
}

export function stat(given: Path, options?: { throwIfNoEntry?: boolean }): Stats | undefined {
  try {
    return attempt("stat", given, (root, name) => new Stats(root.statAt({}, name)));
  } catch (error) {
    if (options?.throwIfNoEntry === false && hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
    throw error;
  }
}

function find(given: Path): Stats | undefined {
  return stat(given, { throwIfNoEntry: false });
}

export function access(given: Path, mode = 0): void {
  attempt("access", given, (root, name) => root.statAt({}, name));
  if (mode & constants.W_OK && !/^tmp(\/|$)/.test(relative(given)))
    throw fileError("read-only", "access", nameOf(given));
}

/** There are no links to follow. */
export function realpath(given: Path): string {
  attempt("realpath", given, (root, name) => root.statAt({}, name));
  return path.resolve(nameOf(given));
}

export function readlink(given: Path): never {
  throw fileError(find(given) ? "invalid" : "no-entry", "readlink", nameOf(given));
}

function list(folder: string): Dirent[] {
  return attempt("scandir", folder, (root, name) => {
    using opened = root.openAt({}, name, { directory: true }, { read: true });
    using stream = opened.readDirectory();
    const entries: Dirent[] = [];
    for (let entry = stream.readDirectoryEntry(); entry; entry = stream.readDirectoryEntry()) {
      entries.push(new Dirent(entry.type, entry.name, folder));
    }
    return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
  });
}

export function readdir(given: Path, options?: { withFileTypes?: boolean; recursive?: boolean }): Dirent[] | string[] {
  const folder = nameOf(given);
  const entries = list(folder);
  if (!options?.recursive) return options?.withFileTypes ? entries : entries.map(({ name }) => name);
  for (const entry of entries) {
    if (entry.isDirectory()) entries.push(...list(path.join(entry.parentPath, entry.name)));
  }
  if (options.withFileTypes) return entries;
  return entries.map(({ parentPath, name }) => path.relative(folder, path.join(parentPath, name)));
}

/** With `recursive` it returns the first folder that it made. */
export function mkdir(given: Path, options?: { recursive?: boolean }): string | undefined {
  if (!options?.recursive) return void attempt("mkdir", given, (root, name) => root.createDirectoryAt(name));
  const folder = path.resolve(nameOf(given));
  if (folder === "/" || find(folder)?.isDirectory()) return undefined;
  const first = mkdir(path.dirname(folder), options);
  mkdir(folder);
  return first ?? folder;
}

export function mkdtemp(prefix: string): string {
  const folder = prefix + randomBytes(3).toHex();
  mkdir(folder);
  return folder;
}

export function unlink(given: Path): void {
  attempt("unlink", given, (root, name) => root.unlinkFileAt(name));
}

export function rmdir(given: Path, options?: { recursive?: boolean }): void {
  if (options?.recursive) for (const { name } of list(nameOf(given))) rm(path.join(nameOf(given), name), options);
  attempt("rmdir", given, (root, name) => root.removeDirectoryAt(name));
}

export function rm(given: Path, options?: { recursive?: boolean; force?: boolean }): void {
  const found = options?.force ? find(given) : stat(given);
  if (found?.isDirectory() && options?.recursive) rmdir(given, options);
  else if (found) unlink(given);
}

export function rename(from: Path, to: Path): void {
  attempt("rename", from, (root, name) => root.renameAt(name, root, relative(to)));
}

export function copyFile(from: Path, to: Path, mode = 0): void {
  writeFile(to, readFile(from), { flag: mode & constants.COPYFILE_EXCL ? "wx" : "w" });
}

export function cp(from: Path, to: Path, options?: { recursive?: boolean }): void {
  if (!options?.recursive || !stat(from)?.isDirectory()) return copyFile(from, to);
  mkdir(to, options);
  for (const { name } of list(nameOf(from))) cp(path.join(nameOf(from), name), path.join(nameOf(to), name), options);
}

/** Files have no owners, modes or settable times, so there is only the check that the file could be changed. */
export function chmod(given: Path): void {
  access(given, constants.W_OK);
}
