// Many HTTP clients, such as axios, use sockets in their build for Node and `fetch` in their build for browsers.
// A package gets its browser build only if it needs one, since other browser builds tend to need a DOM.

import { isBuiltin } from "node:module";
import { dirname } from "node:path";

import { type Plugin, ResolverFactory } from "./rolldown.ts";

const NETWORK_MODULE = /^(node:)?(https?|http2|net|tls)$/;
const EMPTY = "\0berth:empty.cjs";

const resolver = new ResolverFactory({
  conditionNames: ["worker", "browser", "import", "default"],
  mainFields: ["browser", "module", "main"],
  aliasFields: [["browser"]],
  extensions: [".js", ".mjs", ".cjs", ".json"],
});

/** The package that a file belongs to, unless it is the author's. */
export function packageOf(file: string | undefined): string | undefined {
  return /.*node_modules\/((?:@[^/]+\/)?[^/]+)\//.exec(file?.replaceAll("\\", "/") ?? "")?.[1];
}

export class BrowserBuilds {
  readonly #packages = new Set<string>();
  #hasGrown = false;

  /** Whether the last bundling found more packages that need their browser build, and so must be repeated. */
  foundMore(): boolean {
    const hasGrown = this.#hasGrown;
    this.#hasGrown = false;
    return hasGrown;
  }

  plugin(): Plugin {
    // What is found during one bundling applies from the next.
    const packages = new Set(this.#packages);
    return {
      name: "browser builds",
      resolveId: (id, importer) => {
        const owner = packageOf(importer);
        if (owner !== undefined && NETWORK_MODULE.test(id) && !this.#packages.has(owner)) {
          this.#packages.add(owner);
          this.#hasGrown = true;
        }
        const names = [owner, packageOf(`node_modules/${id}/`)];
        if (importer === undefined || !names.some((name) => name !== undefined && packages.has(name))) return null;
        const { path, error } = resolver.sync(dirname(importer), id);
        if (error?.includes("ignored")) return EMPTY;
        return isBuiltin(id) && packageOf(path) !== owner ? null : path;
      },
      load: (id) => (id === EMPTY ? "module.exports = {};" : undefined),
    };
  }
}
