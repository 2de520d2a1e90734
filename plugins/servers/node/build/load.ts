// Reads the server's files for the bundler, and tells each where it is in the plugin.

import { extname, posix } from "node:path";

import type { Loader, Plugin } from "esbuild";

import { adapt } from "./adapt.ts";
import { readText } from "./files.ts";
import type { Layout } from "./layout.ts";

export const FINDS_ITSELF = /\b(__dirname|__filename|import\.meta)\b/;

/** The bundler makes these replacements, and a file that needs them declares the new names. */
export const LOCATION_NAMES = {
  __dirname: "__berth_dirname",
  __filename: "__berth_filename",
  "import.meta": "__berth_meta",
};

const LOADERS: Record<string, Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx", ".jsx": "jsx" };

function declareLocation(filename: string, isEntry: boolean): string {
  const dirname = posix.dirname(filename);
  const url = `file://${encodeURI(filename).replace(/[?#]/g, encodeURIComponent)}`;
  const meta = JSON.stringify({ url, filename, dirname, main: isEntry });
  const resolve = `resolve: (name) => new globalThis.URL(name, ${JSON.stringify(url)}).href`;
  const names = `__berth_dirname = ${JSON.stringify(dirname)}, __berth_filename = ${JSON.stringify(filename)}`;
  return `var ${names}, __berth_meta = ${meta.slice(0, -1)}, ${resolve} };`;
}

/** `texts` gets what each file holds. */
export function loadPlugin(layout: Layout, entry: string, texts: Map<string, string>): Plugin {
  return {
    name: "load",
    setup(build) {
      // A bin often has no extension.
      build.onLoad({ filter: /(\.[cm]?[jt]sx?|[\\/][^\\/.]+)$/, namespace: "file" }, ({ path }) => {
        const text = readText(path).replace(/^#!.*/, "");
        texts.set(path, text);
        const location = FINDS_ITSELF.test(text) ? declareLocation(layout.pathOf(path), path === entry) : "";
        // A package's own source map would lead to files that it does not ship, and takes time.
        const code = layout.packageOf(path) === layout.own ? text : text.replace(/^\/\/# sourceMappingURL=.*/m, "");
        return { contents: location + adapt(code), loader: LOADERS[extname(path)] ?? "js" };
      });
    },
  };
}
