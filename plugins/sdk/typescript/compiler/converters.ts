// The members of a `derived` argument that are code: a schema's name, and its library's JSON Schema converter.

import type TS from "typescript";

import type { Converters } from "../src/standard.ts";
import { type Inferred, memberType } from "./inferred.ts";
import { isInstalled } from "./project.ts";
import { BuildError } from "./typescript.ts";

export interface SchemaUses {
  /** The types of the schemas that a call uses. */
  types: TS.Type[];
  inferred?: Inferred | undefined;
  warning?: string | undefined;
}

/** `sign` is a member that only this library's schemas have. */
const LIBRARIES: Record<keyof Converters, { sign: string; package: string; path: string; name: string }> = {
  zod4: { sign: "_zod", package: "zod", path: "/v4/core", name: "toJSONSchema" },
  zod3: { sign: "_def", package: "zod-to-json-schema", path: "", name: "zodToJsonSchema" },
  valibot: { sign: "~run", package: "@valibot/to-json-schema", path: "", name: "toJsonSchema" },
};

/** Adds to `imports` the statements that the members need. */
export function schemaMembers(
  { types, inferred }: SchemaUses,
  checker: TS.TypeChecker,
  imports: Set<string>,
): string[] {
  const converters = new Set<string>();
  for (const type of types) {
    if (memberType(type, "~standard", checker)?.getProperty("jsonSchema")) continue;
    const found = Object.entries(LIBRARIES).find(([, { sign }]) => type.getProperty(sign));
    if (!found) continue;
    const [key, library] = found;
    if (!isInstalled(library.package)) {
      throw new BuildError(`this schema needs a converter to JSON Schema: npm install ${library.package}`);
    }
    imports.add(`import { ${library.name} as __berth_${key} } from "${library.package}${library.path}";`);
    converters.add(`${key}: __berth_${key}`);
  }
  return [
    ...(inferred ? [`schema: ${inferred.expression}`, `takesInput: ${inferred.takesInput}`] : []),
    ...(converters.size > 0 ? [`converters: { ${[...converters].join(", ")} }`] : []),
  ];
}
