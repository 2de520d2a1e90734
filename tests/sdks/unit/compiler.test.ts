// What the TypeScript SDK's build derives from types, and what it refuses.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { describe, it } from "node:test";

import { compile } from "../../../plugins/sdk/typescript/compiler/compile.ts";
import { SDK } from "../../../plugins/sdk/typescript/compiler/project.ts";
import type { Signature } from "../../../plugins/sdk/typescript/src/derived.ts";

const HEAD = 'import * as berth from "berth-sdk"; const plugin = new berth.Plugin();\n';

function build(files: Record<string, string>): { sources: Record<string, string>; errors: string; warnings: string } {
  // In the current folder, whose packages the files import.
  const folder = mkdtempSync(resolve("berth-compiler-"));
  const compilerOptions = {
    ...{ strict: true, target: "es2023", module: "preserve", lib: ["es2023", "webworker"], skipLibCheck: true },
    ...{ allowImportingTsExtensions: true, noEmit: true, paths: { "berth-sdk": [join(SDK, "src/index.ts")] } },
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, `${name}.ts`), HEAD + text);
  const { sources, errors, warnings } = compile(join(folder, "tsconfig.json"));
  rmSync(folder, { recursive: true });
  const named = Object.entries(sources).map(([path, text]) => [basename(path, ".ts"), text] as const);
  return { sources: Object.fromEntries(named), errors: errors.join("\n"), warnings: warnings.join("\n") };
}

const taking = (type: string, before = ""): string => `${before}\nplugin.tool("t", (_: { x: ${type} }) => "");`;

// One program for all the cases, since checking the standard library takes most of the time.
const { sources, errors } = build({
  union: taking('"a" | "b" | number | boolean | null'),
  enum: taking("Size", "enum Size { S = 's', L = 'l' }"),
  tuple: taking("[string, number?, ...boolean[]]"),
  record: taking("Record<string, readonly number[]>"),
  mapped: taking("Partial<Pick<Box<string>, 'item'>> & { n: 1 }", "interface Box<T> { item: T; other: number }"),
  branded: taking("Id", "/** An id.\n@pattern ^[a-z]+$ */ type Id = string & { brand: 'id' };"),
  recursive: taking("Tree", "interface Tree { children: Tree[] }"),
  inline: '/** Counts. */\nplugin.tool("t", async ({ n = 2 }: { n?: number }) => [n],);',
  dated: 'plugin.tool("t", (): { at: Date } | berth.ToolResult => ({ at: new Date() }));',
  content: 'plugin.tool("t", () => ["a", berth.text("b")]);',
  shared: 'const options: berth.ToolOptions = { readOnly: true }; plugin.tool("t", (_: { x: 1 }) => [1], options);',
  stateful: 'plugin.tool<number>("t", (_: { x: 1 }, ctx) => String(ctx.state?.toFixed()));',
  foreign: 'const other = { tool(_: string, derived?: 1) { return derived; } }; other.tool("t");',
  date: taking("Date"),
  big: taking("bigint"),
  scalar: 'plugin.tool("t", (name: string) => name);',
  untyped: 'plugin.tool("t", (args) => String(args));',
  form: 'plugin.tool("t", (_: unknown, ctx) => ctx.elicit<{ nested: { a: 1 } }>("k", "m").then(() => ""));',
  folder: 'berth.embed("./missing");',
});

function derived(name: string): Signature {
  const added = /undefined, (\{.*\})\);$/.exec(sources[name] ?? "")?.[1];
  assert.ok(added, errors);
  return JSON.parse(added) as Signature;
}

it("maps types to schemas", () => {
  const [string, number, boolean] = [{ type: "string" }, { type: "number" }, { type: "boolean" }];
  const expected = {
    union: { anyOf: [{ ...string, enum: ["a", "b"] }, boolean, number, { type: "null" }] },
    enum: { ...string, enum: ["s", "l"] },
    tuple: { type: "array", prefixItems: [string, number], minItems: 1, items: boolean },
    record: { type: "object", properties: {}, additionalProperties: { type: "array", items: number } },
    mapped: { type: "object", properties: { item: string, n: { ...number, enum: [1] } }, required: ["n"] },
    branded: { ...string, description: "An id.", pattern: "^[a-z]+$" },
  };
  for (const [name, schema] of Object.entries(expected)) assert.deepEqual(derived(name).input.properties?.x, schema);
});

it("refers only to a type that contains itself", () => {
  const { properties, $defs } = derived("recursive").input;
  const children = { type: "array", items: { $ref: "#/$defs/Tree" } };
  const tree = { type: "object", properties: { children }, required: ["children"] };
  assert.deepEqual([properties?.x, $defs], [tree, { Tree: tree }]);
});

it("reads an inline handler's comment, defaults and awaited result", () => {
  assert.deepEqual(derived("inline"), {
    description: "Counts.",
    input: { type: "object", properties: { n: { type: "number", default: 2 } } },
    output: {
      type: "object",
      properties: { result: { type: "array", items: { type: "number" } } },
      required: ["result"],
    },
    wrapped: true,
    plain: true,
  });
});

it("gives an output schema to data, not to content", () => {
  assert.deepEqual(derived("dated").output?.properties, { at: { type: "string", format: "date-time" } });
  assert.equal(derived("content").output, undefined);
});

it("derives schemas beside options or a state whose type is named", () => {
  assert.match(sources.shared ?? errors, /"input":.*"required":\["x"\].*"output":/);
  assert.deepEqual(derived("stateful").input.required, ["x"]);
});

it("leaves other functions of the same name alone", () => {
  assert.equal(sources.foreign, undefined);
});

it("says where and why a declaration cannot work", () => {
  assert.match(errors, /date\.ts:3:1: Date is not JSON data/);
  assert.match(errors, /big\.ts:3:1: bigint is not JSON data/);
  assert.match(errors, /scalar\.ts:2:1: .* one object/);
  assert.match(errors, /untyped\.ts:2:1: give the handler's first parameter a type/);
  assert.match(errors, /form\.ts:2:\d+: nested: a form's field/);
  assert.match(errors, /folder\.ts:2:1: .*missing is not a folder/);
  assert.equal(errors.split("\n").length, 6);
});

it("stops at type errors", () => {
  assert.match(build({ wrong: "const n: number = 'one';" }).errors, /wrong\.ts:2:7: Type 'string' is not assignable/);
});

describe("types that come from a schema", () => {
  const ZOD = 'import { z } from "zod"; const S = z.object({ n: z.number().max(9).default(1) });\n';
  const handling = (type: string, before = ""): string => `${ZOD}${before}plugin.tool("t", (_: ${type}) => "");`;
  const built = build({
    direct: handling("z.infer<typeof S>"),
    alias: handling("S", "type S = z.infer<typeof S>;"),
    raw: handling("z.input<typeof S>"),
    form: `${ZOD}plugin.tool("t", (_: unknown, ctx) => ctx.elicit<z.infer<typeof S>>("k", "m").then(() => ""));`,
    old: 'import { z } from "zod/v3"; plugin.tool("t", ({ n }) => `${n}`, { input: z.object({ n: z.number() }) });',
    mini: 'import * as z from "zod/mini"; plugin.tool("t", () => ({}), { output: z.object({}) });',
    own: `${ZOD}plugin.tool("t", (_: { s: z.infer<typeof S> }) => "", { fields: { inputSchema: {} } });`,
    result: `${ZOD}plugin.tool("t", () => S.parse({}));`,
    hidden: `${ZOD}export type Args = z.infer<typeof S>;`,
    unreachable: 'import type { Args } from "./hidden.ts"; plugin.tool("t", (_: Args) => "");',
    nested: handling("{ inner: z.infer<typeof S>[] }"),
    extended: handling("More", "interface More extends z.infer<typeof S> { more?: string }"),
    scalar: handling("{ to: Email }", "const E = z.email(); type Email = z.infer<typeof E>;"),
    contextual: `${ZOD}const run: (_: z.infer<typeof S>) => string = (_) => "";
      const o = { run: <A,>(f: (a: A) => string) => f }; plugin.tool("t", o.run(run));`,
    later: `import { z } from "zod"; plugin.tool("t", (_: z.infer<typeof L>) => ""); const L = z.object({});`,
  });

  it("uses the schema itself", () => {
    for (const name of ["direct", "alias", "form"]) {
      assert.match(built.sources[name] ?? built.errors, /schema: S, takesInput: false/);
    }
    assert.match(built.sources.raw ?? built.errors, /schema: S, takesInput: true/);
  });

  it("imports a converter only for a schema that cannot write its own JSON Schema", () => {
    assert.match(built.sources.old ?? built.errors, /\nimport .* from "zod-to-json-schema";$/);
    assert.match(built.sources.mini ?? built.errors, /\nimport .* from "zod\/v4\/core";$/);
    assert.doesNotMatch(built.sources.direct ?? "", /converters/);
  });

  it("builds with a warning where it cannot", () => {
    for (const name of ["nested", "extended", "scalar", "contextual"]) {
      assert.match(built.warnings, new RegExp(`${name}\\.ts:.* are not enforced .* pass it as \`input\``));
    }
    for (const name of ["unreachable", "later"]) {
      assert.match(built.warnings, new RegExp(`${name}\\.ts:.* not in scope`));
    }
    assert.equal(built.errors, "");
    assert.equal(built.warnings.split("\n").length, 7, built.warnings);
  });

  it("warns about a result", () => {
    assert.match(built.warnings, /result\.ts:3:1: .* as `output`/);
  });
});
