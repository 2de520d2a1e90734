// JSON Schema keywords from JSDoc: the text is the description, and tags like `@minimum 1` are constraints.

import type TS from "typescript";

import type { Schema } from "../src/json.ts";
import { BuildError, ts } from "./typescript.ts";

const TEXT_TAGS = ["title", "format", "pattern"];
const JSON_TAGS = [
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  ...["minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "default", "examples"],
];

export function documented(schema: Schema, symbol: TS.Symbol, checker: TS.TypeChecker): Schema {
  const description = ts.displayPartsToString(symbol.getDocumentationComment(checker));
  let result: Schema = { ...schema, ...(description && { description }) };
  for (const tag of symbol.getJsDocTags(checker)) {
    const text = ts.displayPartsToString(tag.text).trim();
    if (tag.name === "integer") result = integer(result);
    else if (TEXT_TAGS.includes(tag.name)) result[tag.name] = text;
    else if (JSON_TAGS.includes(tag.name)) result[tag.name] = json(tag.name, text || "true");
  }
  return result;
}

/** The text of the comment above a node. */
export function prose(node: TS.Node): string | undefined {
  return ts.getTextOfJSDocComment(ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc)?.comment);
}

function integer(schema: Schema): Schema {
  if (schema.anyOf) return { ...schema, anyOf: schema.anyOf.map(integer) };
  if (schema.items) return { ...schema, items: integer(schema.items) };
  return schema.type === "number" ? { ...schema, type: "integer" } : schema;
}

function json(tag: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new BuildError(`@${tag} takes JSON, not ${text}`);
  }
}
