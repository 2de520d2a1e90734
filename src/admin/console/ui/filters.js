// The controls above a list. A filter is a function from its value in the URL to a field.

import { currentQuery } from "../address.js";
import { h } from "./dom.js";
import { selectField, textField } from "./form.js";

const MINUTE_MS = 60_000;

export function textFilter(label, placeholder) {
  return (value) => textField(label, { type: "search", value, placeholder });
}

/** `options` is a list of values with their labels. A value that only the URL has is offered too. */
export function choiceFilter(label, options, whenUnset = "Any") {
  return (value) => {
    const choices = [["", whenUnset], ...options];
    if (!choices.some(([choice]) => choice === value)) choices.push([value, value]);
    return selectField(label, choices, { value });
  };
}

/** One of `options`, by default the first. */
export function oneOfFilter(label, options) {
  return (value) => selectField(label, options, { value });
}

export function dateFilter(label, whenUnset) {
  return (value) => textField(label, { type: "date", max: "9999-12-31", value: value || whenUnset });
}

/** As a `datetime-local` input wants it. */
function localMinute(text) {
  const date = new Date(text);
  if (Number.isNaN(date.getTime())) return "";
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * MINUTE_MS);
  return shifted.toISOString().slice(0, "2000-01-01T00:00".length);
}

/** It is typed in local time and kept in UTC, so a link means the same to a colleague elsewhere. */
function minuteFilter(label, offsetMs) {
  return (value) => {
    const field = textField(label, { type: "datetime-local", max: "9999-12-30T00:00", value: localMinute(value) });
    const read = () => field.read() && new Date(Date.parse(field.read()) + offsetMs).toISOString();
    return { ...field, read };
  };
}

/** Both minutes are included, so 10:42 to 10:42 finds what happened at 10:42. */
export const TIME_RANGE = {
  from: minuteFilter("From (local time)", 0),
  to: minuteFilter("To (local time)", MINUTE_MS - 1),
};

/** `filters` maps a query parameter to its filter. One that is `false` is left out. */
export function filterBar(filters, onChange) {
  const query = currentQuery();
  const offered = Object.entries(filters).filter(([, filter]) => filter);
  const fields = offered.map(([name, filter]) => ({ name, ...filter(query.get(name) ?? "") }));
  const nodes = fields.map((field) => field.node);
  return {
    node: fields.length > 0 && h("div", { class: "filters", role: "search", oninput: onChange }, nodes),
    read: () => Object.fromEntries(fields.map((field) => [field.name, field.read()])),
  };
}
