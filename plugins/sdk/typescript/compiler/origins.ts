// Reduces a source map to lines, in a form that the component can look up without decoding all of it.

import { SourceMap, type SourceMapPayload } from "node:module";
import { relative, resolve } from "node:path";

import type { Origins } from "../src/runtime/stack.ts";
import type { Chunk } from "./rolldown.ts";

/** Where a stack frame can point: the start of a word, or a call's parenthesis. */
const POSITION = /[\w$]+|\(/g;

/** @param folder What the map's paths are relative to. */
export function originsOf({ code, map }: Chunk, folder: string): Origins {
  const sourceMap = new SourceMap({ version: 3, sources: map.sources, mappings: map.mappings } as SourceMapPayload);
  const files = new Map<string, number>();
  const lines = code.split("\n").map((text, line) => {
    const entries: string[] = [];
    let last = "";
    for (const { index: column } of text.matchAll(POSITION)) {
      const entry = sourceMap.findEntry(line, column);
      if (!("originalSource" in entry && entry.originalSource) || entry.generatedLine !== line) continue;
      if (!files.has(entry.originalSource)) files.set(entry.originalSource, files.size);
      const origin = `${files.get(entry.originalSource)},${entry.originalLine + 1}`;
      if (origin !== last) entries.push(`${column},${origin}`);
      last = origin;
    }
    return entries.join(" ");
  });
  const names = [...files.keys()].map((file) => relative(".", resolve(folder, file)).replaceAll("\\", "/"));
  return { files: names, lines: lines.join("\n") };
}
