// Fields for one value. Each has a `node` and a `read` function, which throws a `FieldError` for what it cannot take.

import { h } from "./dom.js";

const WHOLE_NUMBER = /^(\d+|\d{1,3}(,\d{3})+)$/;

let fieldCount = 0;

/** The form shows it, and moves the focus to `control`. */
export class FieldError extends Error {
  constructor(control, message) {
    super(message);
    this.control = control;
  }
}

export function field(label, hint, control, read) {
  control.id = `field-${++fieldCount}`;
  const note = hint ? h("small", { id: `${control.id}-hint`, class: "prose" }, hint) : null;
  if (note) control.setAttribute("aria-describedby", note.id);
  return { node: h("div", { class: "field" }, h("label", { for: control.id }, label), control, note), control, read };
}

/**
 * Reads as the stored `value` until its text is edited. A control cannot hold all that berth can: it drops or
 * rewrites line breaks, and `parse` may trim.
 */
function keepingField(label, hint, control, value, parse) {
  const shown = control.value;
  const read = () => (value != null && control.value === shown ? value : parse(control.value));
  return field(label, hint, control, read);
}

function input(attributes) {
  return h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

/** It is trimmed unless `keepsSpaces`. One that is `optional` reads as `undefined` while it is empty. */
export function textField(label, { hint, keepsSpaces, optional, ...attributes } = {}) {
  return keepingField(label, hint, input(attributes), attributes.value, (typed) => {
    const text = keepsSpaces ? typed : typed.trim();
    return optional && text === "" ? undefined : text;
  });
}

/**
 * Text that `parse` turns into a number, or into `undefined` if it is not `expected`. It reads as `undefined` while
 * it is empty. The browser's own number input would drop the letters of "10k" without a word.
 */
export function parsedField(label, { parse, expected, min = 0, max = Number.MAX_SAFE_INTEGER, ...options }) {
  const { node, control } = textField(label, options);
  function read() {
    const text = control.value.trim();
    if (text === "") return undefined;
    const number = parse(text);
    if (number === undefined) throw new FieldError(control, `${label}: "${text}" is not ${expected}.`);
    if (number < min) throw new FieldError(control, `${label} must be at least ${min}.`);
    if (number > max) throw new FieldError(control, `${label} must be at most ${max}.`);
    return number;
  }
  return { node, control, read };
}

export function numberField(label, options) {
  const parse = (text) => (WHOLE_NUMBER.test(text) ? Number(text.replaceAll(",", "")) : undefined);
  return parsedField(label, { inputmode: "numeric", parse, expected: "a whole number", ...options });
}

const area = (attributes, text) => h("textarea", { spellcheck: "false", ...attributes }, text);

export function areaField(label, { hint, value, ...attributes } = {}) {
  return keepingField(label, hint, area(attributes, value), value, (text) => text);
}

/** One that is `compact` starts with one line, and leaves it to its group to say how entries are written. */
export function listField(label, { hint = "", value = [], placeholder, compact } = {}) {
  const control = area({ placeholder, class: compact ? "mono compact" : "mono" }, value.join("\n"));
  const entry = (line) => (value.includes(line) ? line : line.trim());
  const parse = (text) => text.split("\n").map(entry).filter(Boolean);
  return keepingField(label, compact ? hint : `${hint} One to a line.`.trim(), control, value, parse);
}

/** `options` is a list of values with their labels. If it is `required`, the value `undefined` cannot be submitted. */
export function selectField(label, options, { hint, value, required } = {}) {
  const choice = ([option, text]) =>
    h("option", { selected: option === value, value: option === undefined && "" }, text);
  const select = h("select", { required }, options.map(choice));
  return field(label, hint, select, () => options[select.selectedIndex][0]);
}

export const checkbox = (checked, attributes) => h("input", { type: "checkbox", checked, ...attributes });

/** Reads as the list of what is ticked, in the order of `value`. What `options` lacks of that gets a box too. */
export function checksField(label, options, { hint, value = [] } = {}) {
  const texts = new Map(options);
  const all = new Set([...texts.keys(), ...value]);
  const boxes = new Map([...all].map((option) => [option, checkbox(value.includes(option))]));
  const labels = [...boxes].map(([option, box]) => h("label", { class: "check" }, box, texts.get(option) ?? option));
  function read() {
    const others = [...all].filter((option) => !value.includes(option));
    return [...value, ...others].filter((option) => boxes.get(option).checked);
  }
  const node = h(
    "div",
    { class: "field", role: "group", "aria-label": label },
    h("span", { class: "label" }, label),
    h("div", { class: "checks" }, labels),
    hint && h("small", { class: "prose" }, hint),
  );
  return { node, read };
}

/** Names for text fields to suggest. A field takes `id` as its `list`, and `node` goes anywhere in the page. */
export function suggestions(names) {
  const id = `suggestions-${++fieldCount}`;
  const options = names.map((name) => h("option", { value: name }));
  return { id, node: h("datalist", { id }, options) };
}
