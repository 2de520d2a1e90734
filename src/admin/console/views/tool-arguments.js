// Fields from a tool's input schema.

import { isObject } from "../json.js";
import { h, put } from "../ui/dom.js";
import { areaField, checkbox, nodesOf, readAll } from "../ui/form.js";
import { pretty } from "../ui/format.js";
import { stack } from "../ui/page.js";
import { propertyField, readJson } from "./tool-property.js";
import { describeProperty, listOf } from "./tool-schema.js";

const COMPOSITIONS = ["$ref", "allOf", "anyOf", "oneOf", "if"];

/** A field for each of a schema's properties. They read as one object. */
export function propertiesField(schema, { fillsDefaults } = {}) {
  const properties = isObject(schema?.properties) ? schema.properties : {};
  const entries = Object.entries(properties).map(([name, property]) => {
    const required = listOf(schema.required).includes(name);
    return [name, propertyField(name, describeProperty(property, schema), { required, fillsDefaults })];
  });
  const fields = Object.fromEntries(entries);
  return { node: entries.length > 0 && stack(nodesOf(fields)), read: () => readAll(fields) };
}

export const schemaDetails = (schema) =>
  h("details", {}, h("summary", {}, "Input schema"), h("pre", { tabindex: 0 }, pretty(schema)));

/** A field for each property where the schema is that simple, and raw JSON otherwise or on request. */
export function argumentsField(schema) {
  const area = areaField("Arguments", { value: "{}", class: "mono", hint: "A JSON object." });
  const raw = { node: area.node, read: () => readJson(area, "The arguments' text") };
  const source = schemaDetails(schema);
  if (!isObject(schema?.properties) || COMPOSITIONS.some((keyword) => keyword in schema)) {
    return { node: stack(raw.node, source), read: raw.read };
  }

  const fields = propertiesField(schema);
  const body = h("div", { class: "outlet" }, fields.node);
  function onchange() {
    try {
      if (toggle.checked) area.control.value = pretty(fields.read());
    } catch {
      // A half-typed field has no JSON to carry over.
      area.control.value = "{}";
    }
    put(body, (toggle.checked ? raw : fields).node);
  }
  const toggle = checkbox(false, { onchange });
  const node = stack(body, h("label", { class: "check" }, toggle, "Write the arguments as JSON"), source);
  return { node, read: () => (toggle.checked ? raw : fields).read() };
}
