// The forms of elicitation, which MCP limits to flat fields.

import type { Schema } from "./json.ts";
import { type Converters, type StandardSchema, toJsonSchema } from "./standard.ts";

const FORMATS = ["email", "uri", "date", "date-time"];

const forms = new WeakMap<StandardSchema, Schema>();

export function formOf(schema: StandardSchema, converters: Converters | undefined): Schema {
  let form = forms.get(schema);
  if (!form) {
    form = flatForm(toJsonSchema(schema, "input", converters));
    forms.set(schema, form);
  }
  return form;
}

/** Throws if a field is not one that a client can show. */
export function flatForm({ properties = {}, required }: Schema): Schema {
  const fields = Object.entries(properties).map(([name, { format, ...field }]): [string, Schema] => {
    if (!["string", "number", "integer", "boolean"].includes(field.type ?? "") && !field.items?.enum) {
      throw new TypeError(`${name}: a form's field is a string, a number, a boolean, a choice or an array of choices`);
    }
    // Clients refuse a form with any other format.
    return [name, FORMATS.includes(format as string) ? { ...field, format } : field];
  });
  return { type: "object", properties: Object.fromEntries(fields), ...(required && { required }) };
}
