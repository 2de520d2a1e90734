// What a property of a JSON schema takes, as far as choosing a control needs. A tenant wrote the schema, so any
// keyword may have any shape.

import { isObject } from "../json.js";

/** References can go round in a circle. */
const MAX_DEPTH = 8;

export const listOf = (value) => (Array.isArray(value) ? value : []);
export const textOf = (value) => (typeof value === "string" ? value : undefined);

function resolve(reference, root) {
  if (!textOf(reference)?.startsWith("#/")) return undefined;
  const steps = reference.split("/").slice(1);
  return steps.reduce((part, step) => part?.[step.replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

/** With what it refers to filled in. Generators write an enum as a `$ref`, some within an `allOf` of one. */
function inline(schema, root, depth = 0) {
  if (!isObject(schema)) return {};
  const target = listOf(schema.allOf).length === 1 ? schema.allOf[0] : resolve(schema.$ref, root);
  return target && depth < MAX_DEPTH ? { ...inline(target, root, depth + 1), ...schema } : schema;
}

const choice = (value, title) => ({ value, label: textOf(title) ?? textOf(value) ?? JSON.stringify(value) });

/** `undefined` unless the schema takes only a few values. */
function choicesOf(schema) {
  if ("const" in schema) return [choice(schema.const, schema.title)];
  if (Array.isArray(schema.enum))
    return schema.enum.map((value, index) => choice(value, listOf(schema.enumNames)[index]));
  if (schema.type === "boolean") return [choice(true), choice(false)];
  if (schema.type === "null") return [choice(null)];
}

/** One schema for each type or branch that it allows. */
function alternativesOf(schema, root) {
  const branches = listOf(schema.anyOf ?? schema.oneOf);
  if (branches.length > 0) return branches.map((branch) => ({ type: schema.type, ...inline(branch, root) }));
  if (Array.isArray(schema.type) && !schema.enum) return schema.type.map((type) => ({ ...schema, type }));
  return [schema];
}

function allChoices(alternatives) {
  const lists = alternatives.map(choicesOf);
  return lists.every(Boolean) && lists.flat().length > 0 ? lists.flat() : undefined;
}

/**
 * `types` are those other than null, with "JSON" for one that is not stated. `choices` are its only values, and
 * `itemChoices` the only items of a list.
 */
export function describeProperty(property, root) {
  const schema = inline(property, root);
  const alternatives = alternativesOf(schema, root);
  const notNull = alternatives.filter(({ type }) => type !== "null");
  const isList = notNull.length === 1 && notNull[0].type === "array";
  return {
    description: textOf(schema.description) ?? textOf(schema.title),
    default: schema.default,
    types: [...new Set(notNull.map(({ type }) => textOf(type) ?? "JSON"))],
    isNullable: notNull.length < alternatives.length,
    choices: allChoices(alternatives),
    itemChoices: isList ? allChoices(alternativesOf(inline(notNull[0].items, root), root)) : undefined,
  };
}
