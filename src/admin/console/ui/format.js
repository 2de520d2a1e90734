import { h } from "./dom.js";

const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

export const compact = (number) => COMPACT.format(number);
export const count = (number) => number.toLocaleString();
export const pretty = (value) => JSON.stringify(value, null, 2);
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), UNITS.length - 1);
  return `${Number((size / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

export function time(text) {
  const local = new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return h("time", { datetime: text, title: text }, local);
}

export const digest = (text) => h("code", { title: text }, text.replace("sha256:", "").slice(0, 12));
