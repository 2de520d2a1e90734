// The client's answers, checked before a handler trusts their types.

import { InvalidParams } from "./errors.ts";
import { isObject, type JsonObject, type Schema } from "./json.ts";

/** What the user did with an elicitation. */
export type Elicited<Form> = { action: "accept"; content: Form } | { action: "decline" | "cancel"; content?: never };

/** The model's reply. `text` is its text blocks, joined. */
export interface Sampled {
  content: JsonObject[];
  text: string;
  model: string;
  stopReason?: string;
}

/** A directory or file that the client works in. */
export interface Root {
  uri: string;
  name?: string;
}

export function elicited<Form>(key: string, answer: unknown, form: Schema): Elicited<Form> {
  const { action, content } = isObject(answer) ? answer : {};
  if (action === "decline" || action === "cancel") return { action };
  if (action !== "accept") throw invalid(key, "its action is unknown");
  if (!fits(form, content ?? {})) throw invalid(key, "it does not fit the form");
  return { action, content: (content ?? {}) as Form };
}

export function sampled(key: string, answer: unknown): Sampled {
  const { content, model, stopReason } = isObject(answer) ? answer : {};
  const blocks: unknown[] = Array.isArray(content) ? content : [content];
  if (typeof model !== "string" || !blocks.every(isObject)) throw invalid(key, "it lacks content or a model");
  const text = blocks.map((block) => (typeof block.text === "string" ? block.text : "")).join("");
  return { content: blocks, text, model, ...(typeof stopReason === "string" && { stopReason }) };
}

export function roots(key: string, answer: unknown): Root[] {
  const list = { type: "array", items: { type: "object", required: ["uri"], properties: { uri: { type: "string" } } } };
  if (!isObject(answer) || !fits(list, answer.roots)) throw invalid(key, "it is not a list of roots");
  return answer.roots as Root[];
}

export function invalid(key: string, reason: string): InvalidParams {
  return new InvalidParams(`invalid answer to ${key}: ${reason}`);
}

/** The keywords that a form can have. */
export function fits(schema: Schema, value: unknown): boolean {
  const within = (size: number, least: string, most: string): boolean =>
    size >= Number(schema[least] ?? size) && size <= Number(schema[most] ?? size);
  if (schema.enum && !schema.enum.includes(value)) return false;
  switch (schema.type) {
    case "string":
      return typeof value === "string" && within(Array.from(value).length, "minLength", "maxLength");
    case "integer":
    case "number":
      if (typeof value !== "number" || (schema.type === "integer" && !Number.isInteger(value))) return false;
      return within(value, "minimum", "maximum");
    case "boolean":
      return typeof value === "boolean";
    case "array":
      if (!Array.isArray(value) || !within(value.length, "minItems", "maxItems")) return false;
      return "prefixItems" in schema || value.every((item) => fits(schema.items ?? {}, item));
    case "object":
      if (!isObject(value) || schema.required?.some((name) => !Object.hasOwn(value, name))) return false;
      return Object.entries(value).every(([name, member]) => fits(schema.properties?.[name] ?? {}, member));
    default:
      return true;
  }
}
