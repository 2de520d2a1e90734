// Builds a plugin from a Node MCP server. `berth build` runs this file as it is.
//
//   main.ts --wit DIR --cache DIR --out DIR (--project DIR | --package SPEC) [--entry BIN_OR_FILE] [-- ARGS]
//
// It writes OUT/component.wasm, and the plugin's files in OUT/files.

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { parseArgs } from "node:util";

import { TABLE_FILE } from "../runtime/engine/positions.ts";
import { bundleServer, UnresolvedImport } from "./bundle.ts";
import { dependenciesOf, makeComponent } from "./component.ts";
import { findEntry } from "./entry.ts";
import { BuildError } from "./files.ts";
import { Layout } from "./layout.ts";
import { FINDS_ITSELF } from "./load.ts";
import { usesIn } from "./node-api.ts";
import { positionTable } from "./positions.ts";
import { report } from "./report.ts";
import { bundleRuntime, writeTimeZones } from "./runtime.ts";
import { httpPathsIn } from "./scan.ts";
import { fromPackage, fromProject, ownFiles, withPackages } from "./source.ts";
import { installTools } from "./tools.ts";

async function main(): Promise<void> {
  const text = { type: "string" } as const;
  const options = { wit: text, cache: text, out: text, project: text, package: text, entry: text };
  const { values, positionals: args } = parseArgs({ options, allowPositionals: true });
  if (!values.wit || !values.cache || !values.out) throw new BuildError("--wit, --cache and --out are needed");
  const cache = resolve(values.cache);
  const out = resolve(values.out);

  const bare = values.package ? fromPackage(cache, values.package) : fromProject(values.project ?? ".");
  const entry = findEntry(bare, values.entry);
  const source = withPackages(cache, bare, "dependencies");
  const tools = installTools(cache);
  const layout = new Layout(source.root, source.manifest);
  console.error(`building ${layout.own.name} from ${relative(source.root, entry)}`);

  const bundle = await bundleServer(tools, source, layout, entry).catch((error: unknown) => {
    if (!(error instanceof UnresolvedImport)) throw error;
    // A project that is published as a bundle often has its libraries among these.
    return bundleServer(tools, withPackages(cache, source, "devDependencies"), layout, entry);
  });

  const sources = [...bundle.texts].map(([file, code]) => ({ code, owner: layout.packageOf(file) }));
  const readers = sources.filter(({ code }) => FINDS_ITSELF.test(code)).map(({ owner }) => owner);
  const named = [...bundle.named].filter(([, name]) => !name.startsWith("."));
  const packages = new Set([...readers, ...named.map(([file]) => layout.packageOf(file))]);
  const files = layout.copyFiles(ownFiles(source, entry), packages, join(out, "files"));
  writeTimeZones(tools, join(out, "files/zoneinfo"));
  mkdirSync(join(out, "files/positions"));
  writeFileSync(join(out, "files", TABLE_FILE), positionTable(tools, layout, bundle.map));

  const modules = { "runtime.js": await bundleRuntime(tools), "server.js": bundle.code };
  const plan = {
    entry: layout.pathOf(entry),
    args,
    preload: dependenciesOf(bundle, layout, entry),
    isFirstAttempt: true,
    resolutions: named.map(([file, name]): [string, string] => [name, layout.pathOf(file)]),
    optional: [...new Set(sources.flatMap(({ code }) => usesIn(code).optional))],
    httpPaths: httpPathsIn(sources.filter(({ owner }) => owner === layout.own).map(({ code }) => code)),
  };
  const folder = join(out, "scratch");
  const { component, findings } = await makeComponent(tools, { folder, wit: values.wit }, modules, plan);
  rmSync(folder, { recursive: true });
  writeFileSync(join(out, "component.wasm"), component);
  console.error(report(bundle, layout, findings, files));
}

try {
  await main();
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
