// Installs packages into the build's cache. No package's scripts are run.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { BuildError } from "./files.ts";

function npm(folder: string, args: string[]): string {
  // On Windows npm is a script, which needs a shell.
  const shell = process.platform === "win32";
  const words = [...args, "--loglevel=error"].map((word) => (shell ? `"${word}"` : word));
  const { status, stdout, stderr, error } = spawnSync("npm", words, { cwd: folder, encoding: "utf8", shell });
  if (error) throw new BuildError(`npm could not be run: ${error.message}`);
  if (status === 0) return stdout;
  const lines = stderr.split("\n").filter((line) => line.trim() !== "" && !line.includes("A complete log"));
  throw new BuildError(`npm ${args[0]} failed:\n${lines.slice(0, 8).join("\n")}`);
}

/** Installs what these files (package.json, and perhaps others) ask for, unless that is done. Returns the folder. */
export function install(cache: string, what: string, files: Record<string, string>, flags: string[] = []): string {
  const inputs = JSON.stringify([files, flags, process.platform, process.arch]);
  const folder = join(cache, `npm-${createHash("sha256").update(inputs).digest("hex").slice(0, 16)}`);
  if (existsSync(folder)) return realpathSync(folder);
  console.error(`installing ${what}`);
  mkdirSync(cache, { recursive: true });
  // Another build may be doing the same, so the folder gets its name only when it is complete.
  const draft = mkdtempSync(`${folder}-`);
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(draft, name), text);
    npm(draft, ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--install-links", ...flags]);
    // It may hold a token.
    rmSync(join(draft, ".npmrc"), { force: true });
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return realpathSync(folder);
}

/** Downloads only the package that `spec` means now, to learn its name and digest. */
export function identify(spec: string): { name: string; version: string; integrity: string } {
  const printed = npm(".", ["pack", "--dry-run", "--json", "--ignore-scripts", spec]);
  const [found] = Object.values(JSON.parse(printed) as Record<string, ReturnType<typeof identify>>);
  if (!found) throw new BuildError(`npm has no package ${spec}`);
  return found;
}
