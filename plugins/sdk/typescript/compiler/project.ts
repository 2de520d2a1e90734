// Where things are. Packages belong to the project, which need not contain the SDK.

import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

export const SDK = resolve(import.meta.dirname, "..");

export const TEST_FILE = /\.test\.[cm]?tsx?$/;

export const requireInProject = createRequire(resolve("package.json"));

export function isInstalled(name: string): boolean {
  return packageFolder(name, requireInProject) !== undefined;
}

/** Finds a file whether or not its package exports it. jco's dependencies count, wherever they are installed. */
export function packageFile(name: string, file: string): string {
  const jco = packageFolder("@bytecodealliance/jco", requireInProject);
  const folder = jco && packageFolder(name, createRequire(join(jco, "package.json")));
  if (folder === undefined) throw new Error(`${name} is not installed: run npm install`);
  return join(folder, file);
}

export async function importTool<Module>(name: string, file: string): Promise<Module> {
  return (await import(pathToFileURL(packageFile(name, file)).href)) as Module;
}

export function installPackages(): void {
  if (existsSync("node_modules")) return;
  // On Windows npm is a script, which needs a shell.
  run("npm", ["install", "--include=dev", "--no-audit", "--no-fund"], process.platform === "win32");
}

/** Ends this process too if the command fails. */
export function run(command: string, args: string[], shell = false): void {
  const { status, error } = spawnSync(command, args, { stdio: "inherit", shell });
  if (error) console.error(`${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

function packageFolder(name: string, from: NodeJS.Require): string | undefined {
  const folders = from.resolve.paths(name)?.map((folder) => join(folder, name));
  const found = folders?.find((folder) => existsSync(join(folder, "package.json")));
  return found && realpathSync(found);
}
