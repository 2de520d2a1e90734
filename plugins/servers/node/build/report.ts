// Tells the user what the server needs, and what it will not get.

import type { Findings } from "../runtime/plan.ts";
import type { Bundle } from "./bundle.ts";
import { totalBytes } from "./files.ts";
import type { Layout } from "./layout.ts";
import { membersUsed, variablesIn } from "./scan.ts";

const WIDTH = 110;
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

function unavailableIn(text: string, missing: Findings["missing"]): string[] {
  const functions = Object.entries(missing).flatMap(([module, names]) => {
    const used = names.length > 0 ? membersUsed(text, module) : [];
    return names.filter((name) => used.includes(name)).map((name) => `${module}.${name}`);
  });
  return [...functions, ...(text.match(MISSING_GLOBALS) ?? [])];
}

export function report({ texts, imports }: Bundle, layout: Layout, findings: Findings, files: string[]): string {
  const ownVariables = new Set<string>();
  const otherVariables = new Set(findings.variablesRead);
  const users = new Map<string, Set<string>>();
  for (const [file, text] of texts) {
    const found = layout.packageOf(file);
    for (const name of variablesIn(text)) (found === layout.own ? ownVariables : otherVariables).add(name);
    for (const api of unavailableIn(text, findings.missing)) {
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
    `${files.length} files (${megabytes} MiB) are read-only in /app. Keys and hidden files, like .env, are left out.`,
    "Memory and /tmp are per instance: calls may go to different instances, and one may be dropped at any time.",
  ].join("\n");
}
