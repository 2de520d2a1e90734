// Fields for lists whose entries can be added, removed and moved.

import { h, put } from "./dom.js";
import { areaField, FieldError, group, nodesOf, readAll, textField } from "./form.js";
import { button, row } from "./page.js";

const CONTROLS = "input, textarea, select";

/** Fields side by side, which read as one object. */
export function lineField(fields) {
  return { node: h("div", { class: "line" }, nodesOf(fields)), fields, read: () => readAll(fields) };
}

/**
 * `entryField` makes the field for an entry of `value`, or without one for a new entry. `noun` names an entry, and
 * `none` says what an empty list means. Entries that are `ordered` can be moved. `entries` returns their fields.
 */
export function rowsField(title, { value = [], entryField, noun, hint, none = "None.", ordered }) {
  let entries = value.map((entry) => entryField(entry));
  const list = h("div", { class: "rows" });
  const adder = button(`Add ${noun}`, add);

  function change(changed) {
    entries = changed;
    put(list, entries.length > 0 ? entries.map(entryNode) : h("p", { class: "muted" }, none));
  }
  function add() {
    const entry = entryField();
    change([...entries, entry]);
    entry.node.querySelector(CONTROLS).focus();
  }
  function remove(index) {
    change(entries.toSpliced(index, 1));
    adder.focus();
  }
  function moveUp(index) {
    const entry = entries[index];
    change(entries.toSpliced(index - 1, 2, entry, entries[index - 1]));
    entry.node.querySelector(CONTROLS).focus();
  }
  function entryNode(entry, index) {
    const mover =
      ordered && h("button", { type: "button", disabled: index === 0, onclick: () => moveUp(index) }, "Move up");
    const remover = button("Remove", () => remove(index), "danger");
    const attributes = { class: "entry", role: "group", "aria-label": `${noun} ${index + 1}` };
    return h("div", attributes, entry.node, row(mover, remover));
  }

  change(entries);
  const node = group(title, hint, list, row(adder));
  return { node, entries: () => entries, read: () => entries.map((entry) => entry.read()) };
}

const anyText = (label, value) => areaField(label, { value, class: "mono compact" });

/** Values by name, which read as an object. `labels` are those of a name and a value, and `list` suggests names. */
export function pairsField(title, { value = {}, labels = ["Name", "Value"], valueField = anyText, list, ...options }) {
  function entryField([name, stored] = []) {
    return lineField({
      name: textField(labels[0], { value: name, required: name !== "", class: "mono", list }),
      value: valueField(labels[1], stored),
    });
  }
  const rows = rowsField(title, { ...options, value: Object.entries(value), entryField });
  function read() {
    const pairs = new Map();
    for (const entry of rows.entries()) {
      const { name, value } = entry.read();
      if (pairs.has(name)) throw new FieldError(entry.fields.name.control, `${title}: ${name} is there twice.`);
      pairs.set(name, value);
    }
    return Object.fromEntries(pairs);
  }
  return { node: rows.node, read };
}
