// Forms, and fields that each have a `node` and a `read` function.

import { h, put } from "./dom.js";
import { errorNotice, outlet } from "./feedback.js";
import { pretty } from "./format.js";
import { row } from "./page.js";

let fieldCount = 0;

export function field(label, hint, control, read) {
  control.id = `field-${++fieldCount}`;
  const note = hint ? h("small", { id: `${control.id}-hint`, class: "prose" }, hint) : null;
  if (note) control.setAttribute("aria-describedby", note.id);
  return { node: h("div", { class: "field" }, h("label", { for: control.id }, label), control, note), control, read };
}

export function textField(label, { hint, ...attributes } = {}) {
  const input = h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
  return field(label, hint, input, () => input.value.trim());
}

/** Reads as `undefined` while it is empty. */
export function numberField(label, options) {
  const { control, node } = textField(label, { type: "number", min: 0, ...options });
  return { node, control, read: () => (control.value === "" ? undefined : control.valueAsNumber) };
}

export function areaField(label, { hint, value = "", ...attributes } = {}) {
  const area = h("textarea", { spellcheck: "false", ...attributes }, value);
  return field(label, hint, area, () => area.value);
}

export function listField(label, { hint = "", value = [] } = {}) {
  const area = areaField(label, { hint: `${hint} One to a line.`.trim(), value: value.join("\n"), class: "mono" });
  return {
    ...area,
    read: () =>
      area
        .read()
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
  };
}

export function parseJson(label, text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${label} is not JSON: ${error.message}`, { cause: error });
  }
}

/** Reads as `undefined` while it is empty. */
export function jsonField(label, { hint, value }) {
  const area = areaField(label, { hint, value: pretty(value), class: "mono" });
  return { ...area, read: () => (area.read().trim() ? parseJson(label, area.read()) : undefined) };
}

/** `options` is a list of values with their labels. */
export function selectField(label, options, { hint, value, required } = {}) {
  const choices = options.map(([option, text]) => h("option", { selected: option === value }, text));
  const select = h("select", { required }, choices);
  return field(label, hint, select, () => options[select.selectedIndex][0]);
}

export const readAll = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, each]) => [name, each.read()]));

/** `onSubmit` gets the fields' values by name. What it throws is shown in the form. */
export function form({ fields = {}, layout = "stack", submit, busy = submit, kind = "primary", aside, onSubmit }) {
  const [errors, go] = [outlet(), h("button", { class: kind }, submit)];
  async function onsubmit(event) {
    event.preventDefault();
    if (go.ariaDisabled === "true") return;
    // A button that is really disabled would lose the focus.
    put(go, busy).ariaDisabled = "true";
    put(errors);
    try {
      await onSubmit(readAll(fields));
    } catch (error) {
      put(errors, errorNotice(error));
    }
    put(go, submit).ariaDisabled = null;
  }
  const nodes = Object.values(fields).map((each) => each.node);
  const body = nodes.length > 0 && h("div", { class: layout }, nodes);
  return h("form", { class: "stack", onsubmit }, body, errors, row(go, aside));
}
