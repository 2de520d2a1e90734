// What a call to `tool`, `prompt` or `elicit` says about its handler or form.

import type TS from "typescript";

import type { Form, Signature } from "../src/derived.ts";
import { flatForm } from "../src/form.ts";
import type { Schema } from "../src/json.ts";
import type { SchemaUses } from "./converters.ts";
import { inferredFrom, memberType, mentionsSchema } from "./inferred.ts";
import { prose } from "./jsdoc.ts";
import { isAbsent, membersOf, schemaOf } from "./schema.ts";
import { BuildError, ts } from "./typescript.ts";

/** What goes into a call as its `derived` argument: data, and the expressions that name schemas and converters. */
export interface Derived<Data> {
  data: Data;
  uses?: SchemaUses;
}

export function signature(call: TS.CallExpression, checker: TS.TypeChecker, isTool: boolean): Derived<Signature> {
  const [, handler, options] = call.arguments;
  const [declared, ...overloads] = handler ? checker.getTypeAtLocation(handler).getCallSignatures() : [];
  if (!declared || overloads.length > 0) throw new BuildError("a handler must have exactly one signature");
  // An inline handler's comment may stand above the whole statement.
  const description = ts.displayPartsToString(declared.getDocumentationComment(checker)) || prose(call.parent);

  const optionsType = options && checker.getTypeAtLocation(options);
  const inputSchema = schemaOption(optionsType, "input", checker);
  const outputSchema = schemaOption(optionsType, "output", checker);
  const hasOwnJsonSchema = memberType(memberType(optionsType, "fields", checker), "inputSchema", checker) !== undefined;
  const [parameter] = declared.parameters;
  const annotation = (parameter?.valueDeclaration as TS.ParameterDeclaration | undefined)?.type;
  const { inferred, warning: ofInput } =
    parameter && !inputSchema && !hasOwnJsonSchema
      ? inferredFrom(checker.getTypeOfSymbol(parameter), annotation, call, checker, "pass it as `input` in the options")
      : {};
  const data = {
    ...(description && { description }),
    input: inputSchema || inferred ? {} : input(declared, checker),
    ...(isTool && { ...(!outputSchema && output(declared, checker)), plain: takesNoContext(declared) }),
  };
  const types = [inputSchema, outputSchema, inferred?.type].filter((type) => type !== undefined);
  const isLoose =
    "output" in data && mentionsSchema(returnedBy(declared, checker), declared.declaration?.type, checker);
  const ofOutput = isLoose ? "the result's schema has types only: pass its own as `output` in the options" : undefined;
  return { data, uses: { types, inferred, warning: ofInput ?? ofOutput } };
}

/** Options that are only typed as `ToolOptions` may have a schema, which does not mean that they do. */
function schemaOption(options: TS.Type | undefined, name: string, checker: TS.TypeChecker): TS.Type | undefined {
  const member = options?.getProperty(name);
  return member && !(member.flags & ts.SymbolFlags.Optional) ? checker.getTypeOfSymbol(member) : undefined;
}

function returnedBy(declared: TS.Signature, checker: TS.TypeChecker): TS.Type {
  return checker.getAwaitedType(declared.getReturnType()) ?? declared.getReturnType();
}

function takesNoContext({ parameters, declaration }: TS.Signature): boolean {
  return parameters.length < 2 && declaration !== undefined && !ts.hasRestParameter(declaration);
}

function input(declared: TS.Signature, checker: TS.TypeChecker): Schema {
  const [parameter] = declared.parameters;
  const type = parameter && checker.getTypeOfSymbol(parameter);
  if (!type || type.flags & (ts.TypeFlags.Unknown | ts.TypeFlags.Any)) return { type: "object", properties: {} };
  if (type.flags & ts.TypeFlags.Never) throw new BuildError("give the handler's first parameter a type");
  const schema = schemaOf(membersOf(type), checker, "input");
  if (schema.type !== "object") throw new BuildError("a handler's first parameter is one object, with its arguments");
  const properties = { ...schema.properties };
  for (const tag of declared.declaration ? ts.getJSDocTags(declared.declaration) : []) {
    if (!ts.isJSDocParameterTag(tag)) continue;
    // `@param name` and `@param args.name` both describe the argument `name`.
    for (const { name, comment } of [tag, ...nestedTags(tag)]) {
      const key = ts.isIdentifier(name) ? name.text : name.right.text;
      const description = ts.getTextOfJSDocComment(comment)?.replace(/^- /, "");
      if (description && properties[key]) properties[key] = { ...properties[key], description };
    }
  }
  for (const [key, value] of defaults(parameter.valueDeclaration)) {
    if (properties[key]) properties[key] = { default: value, ...properties[key] };
  }
  return { ...schema, properties };
}

function nestedTags(tag: TS.JSDocParameterTag): readonly TS.JSDocPropertyLikeTag[] {
  const type = tag.typeExpression?.type;
  return (type && ts.isJSDocTypeLiteral(type) && type.jsDocPropertyTags) || [];
}

/** The literal defaults of a destructured parameter. */
function defaults(parameter: TS.Declaration | undefined): [string, unknown][] {
  if (!parameter || !ts.isParameter(parameter) || !ts.isObjectBindingPattern(parameter.name)) return [];
  return parameter.name.elements.flatMap(({ propertyName, name, initializer }): [string, unknown][] => {
    const key = (propertyName ?? name).getText();
    if (initializer && ts.isStringLiteralLike(initializer)) return [[key, initializer.text]];
    const literal = initializer?.getText() ?? "";
    return /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(literal) ? [[key, JSON.parse(literal)]] : [];
  });
}

function output(declared: TS.Signature, checker: TS.TypeChecker): Pick<Signature, "output" | "wrapped"> {
  const returned = returnedBy(declared, checker);
  const all = returned.isUnion() ? returned.types : [returned];
  const members = all.filter((member) => !isSdkClass(member, "ToolResult"));
  const isContent = (type: TS.Type): boolean => {
    const item = checker.isArrayType(type) ? checker.getTypeArguments(type as TS.TypeReference)[0] : undefined;
    return (item ? membersOf(item) : [type]).some((member) => isSdkClass(member, "Content"));
  };
  const plain = ts.TypeFlags.StringLike | ts.TypeFlags.Any | ts.TypeFlags.Unknown | ts.TypeFlags.Never;
  if (members.every((member) => member.flags & plain || isAbsent(member) || isContent(member))) return {};
  const { $defs, ...schema } = schemaOf(
    members.filter((member) => !isAbsent(member)),
    checker,
    "output",
  );
  const mayBeAbsent = members.some(isAbsent);
  if (schema.type === "object" && !mayBeAbsent) return { output: { ...schema, $defs } };
  // Older clients take only objects.
  const required = mayBeAbsent ? [] : ["result"];
  return { output: { type: "object", properties: { result: schema }, required, $defs }, wrapped: true };
}

function isSdkClass(type: TS.Type, name: string): boolean {
  return type.isClass() && type.symbol.name === name && type.getProperty("toJSON") !== undefined;
}

export function form(call: TS.CallExpression, checker: TS.TypeChecker): Derived<Form> {
  const schema = call.arguments[2];
  if (schema) return { data: {}, uses: { types: [checker.getTypeAtLocation(schema)] } };
  const [node] = call.typeArguments ?? [];
  if (!node) throw new BuildError("name the form's type, as in elicit<{ confirm: boolean }>(...), or pass its schema");
  const type = checker.getTypeFromTypeNode(node);
  const { inferred, warning } = inferredFrom(type, node, call, checker, "pass it after the message");
  if (inferred) return { data: {}, uses: { types: [inferred.type], inferred } };
  const fields = schemaOf(membersOf(type), checker, "input");
  try {
    return { data: { form: flatForm(fields) }, uses: { types: [], warning } };
  } catch (error) {
    throw new BuildError((error as TypeError).message);
  }
}
