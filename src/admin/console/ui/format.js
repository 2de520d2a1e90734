import { h } from "./dom.js";

const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const SECONDS_IN = { day: 86_400, hour: 3600, minute: 60, second: 1 };

export const compact = (number) => COMPACT.format(number);
export const count = (number) => number.toLocaleString();
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const pretty = (value) => JSON.stringify(value, null, 2);
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), UNITS.length - 1);
  return `${Number((size / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

/** In the largest unit that divides it. */
export function duration(seconds) {
  const [unit, size] = Object.entries(SECONDS_IN).find(([, size]) => seconds % size === 0);
  return counted(seconds / size, unit);
}

export const minute = (when) => new Date(when).toLocaleTimeString(undefined, { timeStyle: "short" });
export const second = (when) => new Date(when).toLocaleTimeString(undefined, { timeStyle: "medium" });

/** In local time. A line can break only after the date. */
export function time(text) {
  const date = new Date(text).toLocaleDateString(undefined, { dateStyle: "medium" });
  const parts = [h("span", { class: "whole" }, `${date},`), " ", h("span", { class: "whole" }, second(text))];
  return h("time", { datetime: text, title: text }, parts);
}

export function seconds(amount) {
  return `${amount.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: 2 })} s`;
}

export function milliseconds(amount) {
  if (amount >= 1000) return seconds(amount / 1000);
  return `${amount.toLocaleString(undefined, { maximumFractionDigits: amount < 10 ? 1 : 0 })} ms`;
}

export const digest = (text) => h("code", { title: text }, text.replace("sha256:", "").slice(0, 12));

/** A name above the id that it stands for. A name alone could be anybody's. */
export function named(name, id) {
  return h(
    "div",
    { class: "named" },
    name && h("div", { class: "prose" }, name),
    h("code", { class: name && "muted excerpt", title: id }, id),
  );
}

/** Of a call record or a row of usage. Somebody without a valid credential has no principal. */
export function callerOf({ principal, principal_name: name }) {
  return principal ? named(name, principal) : h("span", { class: "muted" }, "Unknown");
}
