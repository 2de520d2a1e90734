// The bundler's configuration, which jco loads: it swaps in the sources that have their derived arguments.

import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";

import { SDK, SOURCES } from "./project.ts";

const sources = JSON.parse(readFileSync(SOURCES, "utf8")) as Record<string, string>;

export default {
  external: [/^berth:/],
  resolve: { alias: { "berth-sdk": join(SDK, "src/index.ts") } },
  plugins: [{ name: "berth", load: (id: string): string | undefined => sources[resolve(id)] }],
};
