// The fixture servers, each built once.

import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";

import { FIXTURES, type Rig } from "./rig.ts";

const PACKAGES = join(import.meta.dirname, "../../../../node_modules");

const reports = new Map<string, Promise<string>>();

/** Returns the build's report. The copy is at `rig.folder`/`name`. */
export function buildFixture(rig: Rig, name: string): Promise<string> {
  const build = (): Promise<string> => {
    const folder = join(rig.folder, name);
    cpSync(join(FIXTURES, name), folder, { recursive: true });
    if (name.startsWith("sdk")) cpSync(join(FIXTURES, "features.js"), join(folder, "src/features.js"));
    // That one is left for the build to install.
    if (name !== "sdk1") symlinkSync(PACKAGES, join(folder, "node_modules"));
    return rig.build(name, [folder, "--", "--flag", "two words"], { ONLY_AT_BUILD: "leaked", GREETING: "Leaked" });
  };
  reports.set(name, reports.get(name) ?? build());
  return reports.get(name)!;
}
