// The field for one property of a tool's arguments, or of its question. Bounds are not checked here, so that berth's
// own message shows.

import { isSame, parseExactly } from "../json.js";
import { areaField, checksField, FieldError, selectField, textField } from "../ui/form.js";
import { listOf, textOf } from "./tool-schema.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

export function readJson({ control }, label) {
  try {
    return parseExactly(control.value);
  } catch (error) {
    throw new FieldError(control, `${label} is not JSON: ${error.message}`);
  }
}

function choiceField(name, { choices, default: byDefault }, { hint, required, initial }) {
  const find = (wanted) => choices.find(({ value }) => isSame(value, wanted));
  const leftOut = find(byDefault) ? `Not given (${find(byDefault).label} by default)` : "Not given";
  const options = [
    [undefined, required ? "Choose one" : leftOut],
    ...choices.map(({ value, label }) => [value, label]),
  ];
  return selectField(name, options, { hint, required, value: find(initial)?.value });
}

function severalField(name, { itemChoices }, { hint, required, initial }) {
  const options = itemChoices.map(({ value, label }) => [value, label]);
  const checks = checksField(name, options, { hint, value: listOf(initial) });
  return { node: checks.node, read: () => (required || checks.read().length > 0 ? checks.read() : undefined) };
}

/** What an empty field is read as. */
function emptyValue({ types, isNullable }, required) {
  if (!required) return undefined;
  if (isNullable) return null;
  return types.includes("string") ? "" : undefined;
}

function readTyped(field, name, types) {
  const text = field.control.value;
  if (isSame(types, ["string"])) return text;
  if (takesOnlyNumbers(types) && !NUMBER.test(text.trim())) {
    throw new FieldError(field.control, `${name}: "${text}" is not a number.`);
  }
  try {
    return readJson(field, name);
  } catch (error) {
    if (types.includes("string")) return text;
    throw error;
  }
}

const takesOnlyNumbers = (types) => types.length > 0 && types.every((type) => ["integer", "number"].includes(type));

function typedField(name, property, { hint, required, initial }) {
  const { types } = property;
  const isText = isSame(types, ["string"]);
  const show = (value) => (isText ? textOf(value) : JSON.stringify(value));
  const whenEmpty = emptyValue(property, required);
  const options = {
    hint: whenEmpty === null ? `${hint}. Empty sends null.` : hint,
    value: show(initial),
    placeholder: show(property.default),
    required: required && whenEmpty === undefined,
    class: isText ? "compact" : "mono",
  };
  const field = takesOnlyNumbers(types) ? textField(name, options) : areaField(name, options);
  return { node: field.node, read: () => (field.control.value === "" ? whenEmpty : readTyped(field, name, types)) };
}

/** Reads as `undefined` if it is left out. It starts at its default if it is `required`, or if `fillsDefaults`. */
export function propertyField(name, property, { required, fillsDefaults }) {
  const { description, types, isNullable } = property;
  const type = [...types, ...(isNullable ? ["null"] : [])].join(" or ");
  const need = required ? "required" : "optional";
  const kind = property.choices || property.itemChoices ? need : `${type}, ${need}`;
  const options = {
    hint: description ? `${description} (${kind})` : kind,
    required,
    initial: required || fillsDefaults ? property.default : undefined,
  };
  if (property.choices) return choiceField(name, property, options);
  if (property.itemChoices) return severalField(name, property, options);
  return typedField(name, property, options);
}
