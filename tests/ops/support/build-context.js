// What `docker build` would be sent, made without Docker.

import dockerignore from "@balena/dockerignore";
import { cpSync, existsSync, lstatSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { read, run, scratch } from "./system.js";

/** The tests run in a partial copy of it. */
const checkout = process.env.CHECKOUT;

export const readFromCheckout = (path) => read(join(checkout, path));

/** Leaves out a file that has been deleted but is still in the index. */
export const trackedFiles = run("git", ["ls-files", "-z"], { cwd: checkout })
  .split("\0")
  .filter((path) => path && existsSync(join(checkout, path)));

/** The tracked files at or under `root`, and those that its links lead to. */
export function trackedUnder(root) {
  const files = trackedFiles.filter((path) => path === root || path.startsWith(`${root}/`));
  const links = files.filter((path) => lstatSync(join(checkout, path)).isSymbolicLink());
  const targets = links.map((link) => join(link, "..", readlinkSync(join(checkout, link))));
  return [...files, ...targets.flatMap(trackedUnder)];
}

/** Those of `paths` that pass .dockerignore, and `moreRules` after it. */
export function admitted(paths, moreRules = []) {
  return dockerignore({ ignorecase: false }).add(readFromCheckout(".dockerignore")).add(moreRules).filter(paths);
}

/** Returns the folder. Links stay links, as with Docker, and the files' times are new. */
export function copyContext(moreRules) {
  const folder = scratch();
  for (const path of admitted(trackedFiles, moreRules)) {
    cpSync(join(checkout, path), join(folder, path), { verbatimSymlinks: true, recursive: true });
  }
  return folder;
}
