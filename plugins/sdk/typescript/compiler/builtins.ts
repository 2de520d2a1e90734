// Node's modules and globals in a component. jco has those that need nothing of a host. Files and the HTTP
// client are berth's own, and unenv has the rest, where most functions only throw.

import { isBuiltin } from "node:module";
import { join } from "node:path";

import { packageOf } from "./browser.ts";
import { importTool, packageFile, SDK } from "./project.ts";
import type { Plugin } from "./rolldown.ts";

const JCO = "@bytecodealliance/jco";

const { nodeBuiltinPlugin, nodeGlobals } = await importTool<{
  nodeBuiltinPlugin: (world: object) => Plugin;
  nodeGlobals: () => Record<string, [string, string]>;
}>(JCO, "dist/node-builtins/index.js");

const { engineCompatPlugin } = await importTool<{ engineCompatPlugin: () => Plugin }>(JCO, "dist/engine-compat.js");

const FS: Record<string, string> = { fs: "index.ts", "fs/promises": "promises.ts" };
const PORTABLE = /^(console|constants|os|path|process|punycode|tty)(\/|$)/;
const UNAVAILABLE =
  /^(child_process|cluster|dgram|dns|http2|inspector|net|sqlite|tls|trace_events|v8|wasi|worker_threads|zlib)\b/;

/** The engine has the others, and its own are faster. */
const GLOBALS = ["Buffer", "process", "global", "setImmediate", "clearImmediate"];
/** jco's timers carry the value of an `AsyncLocalStorage`. */
const TIMERS = ["setTimeout", "setInterval"];

export class Builtins {
  /** The modules that cannot work here, each with the packages that import it. */
  readonly unavailable = new Map<string, Set<string>>();
  #usesAsyncHooks = false;
  #isLowered = false;

  /** Whether the last bundling showed that it must be repeated with other options. */
  foundMore(): boolean {
    return this.#usesAsyncHooks !== this.#isLowered;
  }

  /** The bundler's `transform` option. `AsyncLocalStorage` follows `then` but not `await`, which es2016 lacks. */
  transform(): object {
    this.#isLowered = this.#usesAsyncHooks;
    const names = this.#isLowered ? [...GLOBALS, ...TIMERS] : GLOBALS;
    const inject = Object.fromEntries(Object.entries(nodeGlobals()).filter(([name]) => names.includes(name)));
    return { target: this.#isLowered ? "es2016" : "es2024", inject };
  }

  plugins(): Plugin[] {
    this.unavailable.clear();
    const own: Plugin = { name: "berth's builtins", resolveId: (id, importer) => this.#resolve(id, importer) };
    // Only `node:` names reach jco, which would not find some of its modules without that prefix.
    const prefix: Plugin = {
      name: "node: prefix",
      async resolveId(id, importer) {
        if (!isBuiltin(id) || id.startsWith("node:")) return null;
        const installed = await this.resolve(id, importer, { skipSelf: true });
        return installed ?? this.resolve(`node:${id}`, importer, { skipSelf: true });
      },
    };
    return [
      own,
      keepingLines(nodeBuiltinPlugin({ imports: [], exports: [] })),
      keepingLines(engineCompatPlugin()),
      prefix,
    ];
  }

  #resolve(id: string, importer: string | undefined): string | null {
    if (!isBuiltin(id)) return null;
    const name = id.replace(/^node:/, "");
    const owner = packageOf(importer) ?? "your code";
    const isTool = owner === "unenv" || owner.startsWith("@bytecodealliance/") || importer?.startsWith("\0");
    if (name === "async_hooks" && !isTool) this.#usesAsyncHooks = true;
    if (Object.hasOwn(FS, name)) return join(SDK, "src/node/fs", FS[name] ?? "");
    if (UNAVAILABLE.test(name)) {
      if (!isTool) this.unavailable.set(name, (this.unavailable.get(name) ?? new Set<string>()).add(owner));
    } else if (!PORTABLE.test(name)) {
      return null;
    }
    return packageFile("unenv", `dist/runtime/node/${name}.mjs`);
  }
}

/** jco's transforms edit within lines and give no source map, so the bundler would drop the file's. */
function keepingLines(plugin: Plugin): Plugin {
  const transform: Plugin["transform"] = (source, id) => {
    const code = plugin.transform?.(source, id);
    return typeof code === "string" ? { code, map: null } : null;
  };
  return { ...plugin, transform };
}
