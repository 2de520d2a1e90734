// Bundles the server. The bundle only defines its modules; the runtime decides when each is evaluated.

import { resolve } from "node:path";

import type { BuildFailure, Message, Metafile } from "esbuild";

import { BuildError } from "./files.ts";
import { importedByComputedName, requiredByHand } from "./hidden-imports.ts";
import type { Layout } from "./layout.ts";
import { loadPlugin, LOCATION_NAMES } from "./load.ts";
import { lower, replaceHelpers } from "./lower.ts";
import { resolvePlugin } from "./resolve.ts";
import type { Source } from "./source.ts";
import type { Tools } from "./tools.ts";

export interface Bundle {
  /** An ES module that exports `start`. */
  code: string;
  /** The text of each source file. */
  texts: Map<string, string>;
  /** What each file imports. A module that is no file has the form `namespace:name`. */
  imports: Map<string, Metafile["inputs"][string]["imports"]>;
}

/** The server imports a package that is not installed. */
export class UnresolvedImport extends BuildError {}

function describe({ location, text }: Message): string {
  return location ? `${location.file}:${location.line}: ${text}` : text;
}

/** Importing the entry only on demand makes esbuild wrap every module in a function. */
function starter(layout: Layout, entry: string, extras: Map<string, string | undefined>): string {
  const lines = [`export const start = () => import(${JSON.stringify(entry)});`];
  for (const [file, name] of extras) {
    const path = JSON.stringify(layout.pathOf(file));
    lines.push(`__berth.exporters.set(${path}, () => require(${JSON.stringify(file)}));`);
    if (name && !name.startsWith(".")) lines.push(`__berth.resolutions.set(${JSON.stringify(name)}, ${path});`);
  }
  return lines.join("\n");
}

async function build(tools: Tools, source: Source, layout: Layout, entry: string, contents: string): Promise<Bundle> {
  const texts = new Map<string, string>();
  const { outputFiles, metafile } = await tools.esbuild
    .build({
      stdin: { contents, resolveDir: source.root },
      absWorkingDir: source.root,
      nodePaths: source.libraries,
      bundle: true,
      write: false,
      metafile: true,
      format: "esm",
      platform: "node",
      keepNames: true,
      charset: "utf8",
      define: LOCATION_NAMES,
      loader: { ".md": "text", ".html": "text" },
      plugins: [resolvePlugin(layout), loadPlugin(layout, entry, texts)],
      logLevel: "silent",
    })
    .catch((failure: BuildFailure) => {
      const message = failure.errors.slice(0, 5).map(describe).join("\n");
      throw message.includes("Could not resolve") ? new UnresolvedImport(message) : new BuildError(message);
    });
  const absolute = (path: string): string => (/^[a-z-]{2,}:/.test(path) ? path : resolve(source.root, path));
  const imports: Bundle["imports"] = new Map();
  for (const [file, input] of Object.entries(metafile.inputs)) {
    imports.set(
      absolute(file),
      input.imports.map((found) => ({ ...found, path: absolute(found.path) })),
    );
  }
  const pathInPlugin = (quoted: string): string => {
    const path = absolute(JSON.parse(quoted) as string);
    return path.startsWith(source.root) || !/^[a-z-]{2,}:/.test(path) ? JSON.stringify(layout.pathOf(path)) : quoted;
  };
  const code = outputFiles[0]!.text.replace(
    /(?<=^var \S+ = __(?:esm|commonJS)\(\{\n {2}(?:async )?)".*?"(?=\()/gm,
    pathInPlugin,
  );
  return { code, texts, imports };
}

export async function bundleServer(tools: Tools, source: Source, layout: Layout, entry: string): Promise<Bundle> {
  const attempt = (extras: Map<string, string | undefined>): Promise<Bundle> =>
    build(tools, source, layout, entry, starter(layout, entry, extras));
  let bundle = await attempt(new Map());

  const required = requiredByHand(bundle.texts, source.libraries);
  const computed = importedByComputedName(bundle.texts, layout, entry).map((file) => [file, undefined] as const);
  // These are guesses, and so must not fail the build.
  for (const extras of [new Map<string, string | undefined>([...computed, ...required]), required]) {
    const fuller = extras.size > 0 && (await attempt(extras).catch(() => undefined));
    if (!fuller) continue;
    bundle = fuller;
    break;
  }

  const code = replaceHelpers(bundle.code, {
    __esm: "__berth.defineEsModule",
    __commonJS: "__berth.defineCommonJsModule",
    __require: "require",
    // Names matter for classes, which errors report. Naming every closure would slow every call.
    __name: `(target, value) => target`,
  }).replaceAll("__name(this, ", "__berth.nameClass(this, ");
  const require = `var require = __berth.createRequire(${JSON.stringify(layout.pathOf(entry))});`;
  return { ...bundle, code: require + (await lower(tools, code)) };
}
