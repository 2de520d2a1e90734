// What a call to `tool`, `prompt` or `elicit` says about its handler or form.

import type TS from "typescript";

import type { Signature } from "../src/derived.ts";
import type { Schema } from "../src/json.ts";
import { prose } from "./jsdoc.ts";
import { isAbsent, membersOf, schemaOf } from "./schema.ts";
import { BuildError, ts } from "./typescript.ts";

export function signature(call: TS.CallExpression, checker: TS.TypeChecker, isTool: boolean): Signature {
  const handler = call.arguments[1];
  const [declared, ...overloads] = handler ? checker.getTypeAtLocation(handler).getCallSignatures() : [];
  if (!declared || overloads.length > 0) throw new BuildError("a handler must have exactly one signature");
  // An inline handler's comment may stand above the whole statement.
  const description = ts.displayPartsToString(declared.getDocumentationComment(checker)) || prose(call.parent);
  return {
    ...(description && { description }),
    input: input(declared, checker),
    ...(isTool && { ...output(declared, checker), plain: takesNoContext(declared) }),
  };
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
  const returned = checker.getAwaitedType(declared.getReturnType()) ?? declared.getReturnType();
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

export function form(call: TS.CallExpression, checker: TS.TypeChecker): Schema {
  const [node] = call.typeArguments ?? [];
  if (!node) throw new BuildError("name the form's type: elicit<{ confirm: boolean }>(...)");
  const { properties = {}, required } = schemaOf(membersOf(checker.getTypeFromTypeNode(node)), checker, "input");
  for (const [name, { type = "", items }] of Object.entries(properties)) {
    if (!["string", "number", "integer", "boolean"].includes(type) && !items?.enum) {
      throw new BuildError(`${name}: a form's field is a string, a number, a boolean, a choice or an array of choices`);
    }
  }
  return { type: "object", properties, ...(required && { required }) };
}
