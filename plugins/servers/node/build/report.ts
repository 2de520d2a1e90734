// Tells the user what the server needs, and what it will not get.

import type { Findings } from "../runtime/plan.ts";
import type { Bundle } from "./bundle.ts";
import { totalBytes } from "./files.ts";
import type { Layout } from "./layout.ts";
import { usesIn } from "./node-api.ts";
import { likelyVariablesIn, variablesIn } from "./scan.ts";

const WIDTH = 110;
const MAX_GUESSED_CHARACTERS = 300_000;
const MISSING_GLOBALS = /\b(WebAssembly(?=\.)|(?<=new )(?:WebSocket|MessageChannel|BroadcastChannel))\b/g;

function paragraph(title: string, items: Iterable<string>): string[] {
  const lines: string[] = [];
  for (const item of [...new Set(items)].sort()) {
    const last = lines.pop();
    if (last === undefined) lines.push(`  ${item}`);
    else if (last.length + item.length > WIDTH) lines.push(`${last},`, `  ${item}`);
    else lines.push(`${last}, ${item}`);
  }
  return lines.length > 0 ? [title, ...lines] : [];
}

function unavailableIn(text: string, { missing }: Findings): string[] {
  return [...usesIn(text).needed.filter((name) => missing.includes(name)), ...(text.match(MISSING_GLOBALS) ?? [])];
}

export function report({ texts, imports }: Bundle, layout: Layout, findings: Findings, files: string[]): string {
  const ownVariables = new Set<string>();
  const otherVariables = new Set(findings.variablesRead);
  const users = new Map<string, Set<string>>();
  for (const [file, text] of texts) {
    const found = layout.packageOf(file);
    for (const name of variablesIn(text)) (found === layout.own ? ownVariables : otherVariables).add(name);
    // In a bundle of many libraries, most such names are something else.
    if (found === layout.own && text.length < MAX_GUESSED_CHARACTERS)
      likelyVariablesIn(text).forEach((name) => ownVariables.add(name));
    for (const api of unavailableIn(text, findings)) {
      users.set(found.name, (users.get(found.name) ?? new Set<string>()).add(api));
    }
  }
  const standIns = (namespace: string): string[] =>
    [...imports.keys()]
      .filter((path) => path.startsWith(`${namespace}:`))
      .map((path) => path.slice(namespace.length + 1));
  const megabytes = (totalBytes(files) / 2 ** 20).toFixed(1);
  return [
    ...paragraph("Environment variables that the server reads (give them as config or secrets):", ownVariables),
    ...paragraph("Variables that its packages read:", otherVariables.difference(ownVariables)),
    ...paragraph("Native modules, which throw when they are used:", standIns("native")),
    ...paragraph("Optional native modules, whose import fails:", standIns("optional-native")),
    ...paragraph("Modules that are not installed, whose import fails:", standIns("missing")),
    ...(users.size > 0 ? ["Node APIs that a plugin lacks, which throw when they are used:"] : []),
    ...[...users].sort().map(([name, apis]) => `  ${name}: ${[...apis].sort().join(", ")}`),
    `${files.length} files (${megabytes} MiB) are in /app. Left out: .env and its like, keys, what git ignores.`,
    "Memory and /tmp are per instance: calls may go to different instances, and one may be dropped at any time.",
  ].join("\n");
}
