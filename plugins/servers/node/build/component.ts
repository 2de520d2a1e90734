// Runs the runtime and the server's dependencies inside the engine, and makes a component of its memory.

import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import type { Findings, Plan } from "../runtime/plan.ts";
import type { Bundle } from "./bundle.ts";
import { BuildError } from "./files.ts";
import type { Layout } from "./layout.ts";
import { isStandIn } from "./resolve.ts";
import { HOME, type Tools } from "./tools.ts";

/** After this many, nothing is preloaded. Two are usual. */
const MAX_ATTEMPTS = 5;

/** The modules of installed packages that the server's own files import. */
export function dependenciesOf({ imports }: Bundle, layout: Layout, entry: string): string[] {
  const isInstalled = (file: string): boolean =>
    layout.packageOf(file) !== layout.own && layout.packageOf(file).folder.includes("node_modules");
  const own = new Set([entry]);
  const dependencies = new Set<string>();
  for (const file of own) {
    for (const { path, kind } of imports.get(file) ?? []) {
      if (isStandIn(path)) continue;
      if (!isInstalled(path)) own.add(path);
      else if (kind !== "dynamic-import") dependencies.add(layout.pathOf(path));
    }
  }
  return [...dependencies];
}

/** `folder` is for scratch files. */
export async function makeComponent(
  tools: Tools,
  paths: { folder: string; wit: string },
  modules: Record<string, string>,
  first: Plan,
): Promise<{ component: Buffer; findings: Findings }> {
  const witPath = join(paths.folder, "wit");
  mkdirSync(paths.folder, { recursive: true });
  cpSync(join(HOME, "wit"), witPath, { recursive: true });
  cpSync(join(paths.wit, "runtime"), join(witPath, "deps/runtime"), { recursive: true });
  for (const [name, code] of Object.entries(modules)) writeFileSync(join(paths.folder, name), code);

  let plan = first;
  let findings: Findings | undefined;
  for (let attempt = 1; ; attempt++) {
    const jsSource = [
      'import { prepare } from "./runtime.js";',
      ...Object.keys(modules).map((name) => `import "./${name}";`),
      'import { start } from "./server.js";',
      `prepare(${JSON.stringify(plan)}, start);`,
      'export { connection } from "./runtime.js";',
    ].join("\n");
    const jsPath = join(paths.folder, "main.js");
    writeFileSync(jsPath, jsSource);
    try {
      const options = { witPath, world: "guest", jsSource, jsPath, moduleRoot: paths.folder, sync: true };
      const { component } = await tools.componentize(options);
      return { component, findings: findings! };
    } catch (error) {
      const { message } = error as Error;
      const reported = /findings: (.*?) end of findings/.exec(message)?.[1];
      // Without findings a module has crashed the engine. It may well run once it has its environment.
      if (reported === undefined && plan.preload.length === 0) {
        throw new BuildError(`The engine could not load the server: ${message.slice(0, 2000)}`);
      }
      const found = reported === undefined ? undefined : (JSON.parse(reported) as Findings);
      findings ??= found;
      plan = { ...plan, isFirstAttempt: !findings, preload: found && attempt < MAX_ATTEMPTS ? found.preload : [] };
    }
  }
}
