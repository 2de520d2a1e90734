// Forms, and the fields that are made of other fields.

import { h, put } from "./dom.js";
import { errorNotice, outlet, staleNotice } from "./feedback.js";
import { checkbox, FieldError, selectField } from "./fields.js";
import { row, stack } from "./page.js";

export * from "./fields.js";

/** The statuses of a change to something that is no longer as the page shows it. An error can also say `isStale`. */
const STALE = [404, 412];

export const nodesOf = (fields) => Object.values(fields).map((each) => each.node);

export const readAll = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, each]) => [name, each.read()]));

/** Puts `inner` behind a checkbox. Without a tick it shows the text `otherwise`, and reads as `undefined`. */
export function optionalField(label, inner, { isSet, otherwise }) {
  const box = checkbox(isSet, { "aria-label": `Set ${label}`, onchange: draw });
  const body = h("div");
  function draw() {
    put(body, box.checked ? inner.node : h("p", { class: "muted prose" }, otherwise));
  }
  draw();
  const node = h("div", { class: "field optional" }, h("label", { class: "check" }, box, label), body);
  return { node, read: () => (box.checked ? inner.read() : undefined) };
}

/**
 * A `chooser`, and under it the field that is `chosen`, as which it reads. `choices` maps a value to its text and
 * perhaps a field. The other fields are not in the page, so the browser does not require them.
 */
export function oneOfField(label, choices, { value } = {}) {
  const options = Object.entries(choices).map(([choice, [text]]) => [choice, text]);
  const chooser = selectField(label, options, { value });
  const chosen = () => choices[chooser.read()][1];
  const body = outlet();
  const draw = () => put(body, chosen()?.node);
  chooser.control.addEventListener("change", draw);
  draw();
  return { node: stack(chooser.node, body), chooser, chosen, read: () => chosen()?.read() };
}

/** A part of a form under a heading, as wide as the form. */
export function group(title, hint, ...content) {
  const heading = h("div", {}, h("h3", {}, title), hint && h("small", {}, hint));
  return h("div", { class: "group", role: "group", "aria-label": title }, heading, content);
}

/** Fields under a heading, which read as one object. */
export function groupField(title, fields, { hint } = {}) {
  return { node: group(title, hint, h("div", { class: "columns" }, nodesOf(fields))), read: () => readAll(fields) };
}

/** Hides `dependent` unless what `chooser` reads passes `test`. A hidden field still reads as it did. */
export function showWhen(chooser, test, dependent) {
  const draw = () => (dependent.node.hidden = !test(chooser.read()));
  chooser.control.addEventListener("change", draw);
  draw();
}

function pointAt(control) {
  control.ariaInvalid = "true";
  control.addEventListener("input", () => (control.ariaInvalid = null), { once: true });
  control.focus();
  control.scrollIntoView({ block: "center" });
}

/**
 * `onSubmit` gets the fields' values by name. What it throws is shown in the form, which keeps what was typed.
 * If somebody else's change came first, the form offers to `reload`.
 */
export function form({ fields = {}, layout = "stack", submit, busy = submit, kind = "primary", ...options }) {
  const { aside, reload, onSubmit } = options;
  const errors = outlet();
  const go = h("button", { class: kind }, submit);
  const footer = h("footer", { class: "stack" }, errors, row(go, aside));
  const hasFields = Object.keys(fields).length > 0;

  function report(error) {
    const isStale = reload && (error.isStale || STALE.includes(error.status));
    put(errors, isStale ? staleNotice(error, { reload, hasFields }) : errorNotice(error));
    footer.scrollIntoView({ block: "nearest" });
    if (error instanceof FieldError) pointAt(error.control);
  }
  async function onsubmit(event) {
    event.preventDefault();
    if (go.ariaDisabled === "true") return;
    // A button that is really disabled would lose the focus.
    put(go, busy).ariaDisabled = "true";
    put(errors);
    try {
      await onSubmit(readAll(fields));
    } catch (error) {
      report(error);
    }
    put(go, submit).ariaDisabled = null;
  }
  const body = hasFields && h("div", { class: layout }, nodesOf(fields));
  return h("form", { class: "stack", onsubmit }, body, footer);
}

/** The fields of a form, for someone who may only read them. */
export function readOnlyForm({ fields, layout = "stack" }) {
  const body = h("div", { class: layout }, nodesOf(fields));
  body.querySelectorAll("input, textarea").forEach((control) => (control.readOnly = true));
  body.querySelectorAll("select, [type=checkbox]").forEach((control) => (control.disabled = true));
  body.querySelectorAll("button").forEach((control) => control.remove());
  return body;
}
