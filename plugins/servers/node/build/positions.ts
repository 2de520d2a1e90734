// Makes of the bundle's source map a table that the runtime can search without decoding it all.

import { resolve } from "node:path";

import type { Layout } from "./layout.ts";
import { isStandIn } from "./resolve.ts";
import type { Tools } from "./tools.ts";

/** runtime/engine/positions.ts describes the table. */
export function positionTable({ decodeMappings }: Tools, layout: Layout, sourceMap: string): string {
  const { sources, mappings } = JSON.parse(sourceMap) as { sources: string[]; mappings: string };
  const files = sources.map((name) => (isStandIn(name) ? name : layout.pathOf(resolve(layout.own.folder, name))));
  const rows = decodeMappings(mappings).map((segments) =>
    segments
      .filter(
        ([, file, line], i) => line !== undefined && (file !== segments[i - 1]?.[1] || line !== segments[i - 1]?.[2]),
      )
      .map(([column, file, line = 0]) => `${column},${file},${line + 1}`)
      .join(" "),
  );
  return [JSON.stringify(files), ...rows].join("\n");
}
