// The files that `embed` names.

import { isUtf8 } from "node:buffer";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, sep } from "node:path";

import { BuildError } from "./typescript.ts";

export function readFolder(folder: string): Record<string, string | { base64: string }> {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new BuildError(`${folder} is not a folder`);
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((name) => name.replaceAll(sep, "/"))
    .filter((name) => !`/${name}`.includes("/.") && statSync(join(folder, name)).isFile());
  return Object.fromEntries(
    names.sort().map((name) => {
      const bytes = readFileSync(join(folder, name));
      return [name, isUtf8(bytes) ? bytes.toString() : { base64: bytes.toString("base64") }];
    }),
  );
}
