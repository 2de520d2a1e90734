// Bundles the server. The bundle only defines its modules; the runtime decides when each is evaluated.

import { resolve } from "node:path";

import type { BuildFailure, Message, Metafile } from "esbuild";

import { BuildError } from "./files.ts";
import { importedByComputedName, requiredByHand, resolvedByHand } from "./hidden-imports.ts";
import type { Layout } from "./layout.ts";
import { loadPlugin, LOCATION_NAMES } from "./load.ts";
import { lower, replaceHelpers } from "./lower.ts";
import { isStandIn, resolvePlugin } from "./resolve.ts";
import type { Source } from "./source.ts";
import type { Tools } from "./tools.ts";

export interface Bundle {
  /** An ES module that exports `start`. */
  code: string;
  /** Its source map. */
  map: string;
  /** The text of each source file. */
  texts: Map<string, string>;
  /** What each file imports. A module that is no file has the form `namespace:name`. */
  imports: Map<string, Metafile["inputs"][string]["imports"]>;
  /** The files that `require` may be asked to find at run time, each with the name that it is given. */
  named: Map<string, string>;
}

type Draft = Pick<Bundle, "code" | "texts" | "imports">;

/** The server imports a package that is not installed. */
export class UnresolvedImport extends BuildError {}

function describe({ location, text }: Message): string {
  return location ? `${location.file}:${location.line}: ${text}` : text;
}

/** Importing the entry only on demand makes esbuild wrap every module in a function. */
function starter(layout: Layout, entry: string, extras: string[]): string {
  const exporters = extras.map(
    (file) => `__berth.exporters.set(${JSON.stringify(layout.pathOf(file))}, () => require(${JSON.stringify(file)}));`,
  );
  return [`export const start = () => import(${JSON.stringify(entry)});`, ...exporters].join("\n");
}

async function build(tools: Tools, source: Source, layout: Layout, entry: string, contents: string): Promise<Draft> {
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
      sourcemap: "inline",
      sourcesContent: false,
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
  const absolute = (path: string): string => (isStandIn(path) ? path : resolve(source.root, path));
  const imports: Bundle["imports"] = new Map();
  for (const [file, input] of Object.entries(metafile.inputs)) {
    imports.set(
      absolute(file),
      input.imports.map((found) => ({ ...found, path: absolute(found.path) })),
    );
  }
  const pathInPlugin = (quoted: string): string => {
    const path = absolute(JSON.parse(quoted) as string);
    return isStandIn(path) ? quoted : JSON.stringify(layout.pathOf(path));
  };
  // Each module is defined under its path, which must be the one that the runtime knows.
  const code = outputFiles[0]!.text.replace(
    /(?<=^var \S+ = __(?:esm|commonJS)\(\{\n {2}(?:async )?)".*?"(?=\()/gm,
    pathInPlugin,
  );
  return { code, texts, imports };
}

export async function bundleServer(tools: Tools, source: Source, layout: Layout, entry: string): Promise<Bundle> {
  const attempt = (extras: string[]): Promise<Draft> =>
    build(tools, source, layout, entry, starter(layout, entry, extras));
  let bundle = await attempt([]);

  const required = requiredByHand(bundle.texts, source.libraries);
  const computed = importedByComputedName(bundle.texts, layout, entry);
  // These are guesses, and so must not fail the build.
  for (const extras of [[...computed, ...required.keys()], [...required.keys()]]) {
    const fuller = extras.length > 0 && (await attempt(extras).catch(() => undefined));
    if (!fuller) continue;
    bundle = fuller;
    break;
  }

  const code = replaceHelpers(bundle.code, {
    __esm: "__berth.defineEsModule",
    __commonJS: "__berth.defineCommonJsModule",
    __require: "require",
  });
  const require = `var require = __berth.createRequire(${JSON.stringify(layout.pathOf(entry))});`;
  const named = new Map([...required, ...resolvedByHand(bundle.texts, source.libraries)]);
  const lowered = await lower(tools, code);
  return { ...bundle, named, code: require + lowered.code, map: lowered.map };
}
