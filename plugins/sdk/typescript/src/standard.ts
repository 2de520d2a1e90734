// Schemas of zod and the other libraries that implement Standard Schema (https://standardschema.dev).

import { isObject, type Schema } from "./json.ts";

type Direction = "input" | "output";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Verdict<Output> = { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly vendor: string;
    readonly validate: (value: unknown) => Verdict<Output> | Promise<Verdict<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

/** The functions that write JSON Schema for libraries whose schemas cannot. The build imports those that are needed. */
export interface Converters {
  zod3?: (schema: unknown, options: object) => Schema;
  zod4?: (schema: unknown, options: object) => Schema;
  valibot?: (schema: unknown, options: object) => Schema;
}

interface WithJsonSchema {
  jsonSchema?: Record<Direction, (options: { target: string; libraryOptions: object | undefined }) => Schema>;
}

/** What JSON Schema cannot say is left open there. The schema itself still checks it. */
const ZOD4_OPTIONS = {
  unrepresentable: "any",
  override({ zodSchema, jsonSchema }: { zodSchema: { _zod: { def: { type: string } } }; jsonSchema: Schema }): void {
    if (zodSchema._zod.def.type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
  },
};

/** The library's own JSON Schema, of what the schema takes or of what it gives. */
export function toJsonSchema(schema: StandardSchema, direction: Direction, converters: Converters = {}): Schema {
  const { vendor, jsonSchema } = schema["~standard"] as StandardSchema["~standard"] & WithJsonSchema;
  const { zod3, zod4, valibot } = converters;
  const isZod = vendor === "zod";
  if (jsonSchema) {
    return jsonSchema[direction]({ target: "draft-2020-12", libraryOptions: isZod ? ZOD4_OPTIONS : undefined });
  }
  if (isZod && "_zod" in schema && zod4) return zod4(schema, { ...ZOD4_OPTIONS, io: direction });
  if (isZod && "_def" in schema && zod3) {
    const postProcess = direction === "output" ? openTransforms : undefined;
    return inNewestDraft(zod3(schema, { strictUnions: true, pipeStrategy: direction, postProcess }));
  }
  if (vendor === "valibot" && valibot) {
    return valibot(schema, { target: "draft-2020-12", typeMode: direction, errorMode: "ignore" });
  }
  throw new TypeError(`this ${vendor} schema cannot give its JSON Schema: it needs Standard JSON Schema's jsonSchema`);
}

/** Some clients refuse draft-07. Of what the converter writes, only a tuple means something else in 2020-12. */
function inNewestDraft(schema: Schema): Schema {
  if (JSON.stringify(schema).includes('"items":[')) return schema;
  return { ...schema, $schema: "https://json-schema.org/draft/2020-12/schema" };
}

/** zod 3 knows only what a transform takes. */
function openTransforms(jsonSchema: Schema | undefined, def: { effect?: { type: string } }): Schema | undefined {
  return def.effect?.type === "transform" ? {} : jsonSchema;
}

/** The schema with `type: "object"`, if all that it allows are objects. */
export function asObjectSchema(schema: Schema): Schema | undefined {
  if (schema.type === "object") return { ...schema };
  const parts = (schema.anyOf ?? schema.oneOf ?? schema.allOf) as Schema[] | undefined;
  if (parts?.every((part) => asObjectSchema({ $defs: schema.$defs, ...part }))) return { type: "object", ...schema };
  const name = typeof schema.$ref === "string" ? /^#\/\$defs\/(.*)$/.exec(schema.$ref)?.[1] : undefined;
  const target = name !== undefined && isObject(schema.$defs) ? (schema.$defs[name] as Schema | undefined) : undefined;
  return target?.type === "object" ? { type: "object", ...schema } : undefined;
}

/** The schema of `{ result: ... }`. */
export function underResult({ $schema, ...schema }: Schema): Schema {
  const moved = JSON.stringify(schema).replaceAll('"$ref":"#', '"$ref":"#/properties/result');
  return { $schema, type: "object", properties: { result: JSON.parse(moved) as Schema }, required: ["result"] };
}

/** Runs the schema's checks, defaults and transforms. The result is a promise only if one of them is async. */
export function parse(schema: StandardSchema, value: unknown, refuse: (reason: string) => Error): unknown {
  const settle = (verdict: Verdict<unknown>): unknown => {
    if (verdict.issues) throw refuse(verdict.issues.map(explain).join("; "));
    return verdict.value;
  };
  const verdict = schema["~standard"].validate(value);
  return verdict instanceof Promise ? verdict.then(settle) : settle(verdict);
}

function explain({ message, path = [] }: Issue): string {
  const keys = Array.from(path, (step) => String(typeof step === "object" ? step.key : step));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}
