// Makes a component of three modules in build/: the runtime, the plugin's bundle, and an entry that joins them.

import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

import { BrowserBuilds } from "./browser.ts";
import { Builtins } from "./builtins.ts";
import { bundle } from "./bundle.ts";
import type { Compiled } from "./compile.ts";
import { componentize } from "./componentize.ts";
import { originsOf } from "./origins.ts";
import { packageFile, SDK } from "./project.ts";
import { build as rolldown } from "./rolldown.ts";

const WORLD = `package berth:typescript;

world app {
    include berth:plugin/plugin@1.0.0;
    import berth:runtime/http@1.0.0;
    import berth:runtime/environment@1.0.0;
    import wasi:filesystem/preopens@0.2.12;
}
`;

export async function build({ sources }: Compiled): Promise<void> {
  mkdirSync("build", { recursive: true });
  await rolldown({
    input: join(SDK, "src/runtime/index.ts"),
    platform: "neutral",
    external: [/^(berth|wasi):/],
    transform: { target: "es2024" },
    output: { file: "build/runtime.js", comments: false },
  });
  const origins = await bundlePlugin(sources);
  writeFileSync(
    "build/entry.js",
    `import { start } from "./runtime.js";
import load from "./plugin.js";
export const { describe, handle } = await start(load, ${JSON.stringify(origins)});
`,
  );
  writeWit("build/wit");
  writeFileSync("plugin.wasm", await componentize(resolve("build/entry.js"), resolve("build/wit")));
}

async function bundlePlugin(sources: Compiled["sources"]): Promise<object> {
  writeFileSync(
    "build/plugin.ts",
    `import { world } from ${JSON.stringify(join(SDK, "src/component.ts"))};
import plugin from "../src/index.ts";
__berth_receive(world(plugin));
`,
  );
  const builtins = new Builtins();
  const replaced = {
    "berth:plugin/host@1.0.0": { id: "./runtime.js", external: true },
    "berth:plugin/kv@1.0.0": { id: "berth:plugin/kv@1.0.0", external: true },
    "wasi:filesystem/preopens@0.2.12": { id: "./runtime.js", external: true },
  } as const;
  const file = "build/plugin.js";
  const chunk = await bundle({
    input: "build/plugin.ts",
    file,
    sources,
    replaced,
    browser: new BrowserBuilds(),
    builtins,
  });
  for (const [name, users] of builtins.unavailable) {
    console.error(`warning: node:${name} does not work in a plugin; it is imported by ${[...users].join(", ")}`);
  }
  writeFileSync(file, asFunction(chunk.code));
  return originsOf(chunk, "build");
}

/** All after the imports becomes a function, which the runtime can call again. No line moves. */
function asFunction(code: string): string {
  const imports = /^(import .*;\n)*/.exec(code)?.[0] ?? "";
  const opening = "export default async function (__berth_receive) {";
  return `${imports.trimEnd()} ${opening}\n${code.slice(imports.length)}\n}\n`;
}

function writeWit(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
  cpSync(resolve(SDK, "../../wit/plugin.wit"), join(folder, "deps/plugin/plugin.wit"));
  cpSync(resolve(SDK, "../../wit/runtime"), join(folder, "deps/runtime"), { recursive: true });
  for (const name of ["wasi-filesystem", "wasi-io", "wasi-clocks"]) {
    const from = packageFile("@bytecodealliance/jco", `lib/wit/builtin/0.2.12/${name}`);
    cpSync(from, join(folder, "deps", name), { recursive: true });
  }
  writeFileSync(join(folder, "app.wit"), WORLD);
}
