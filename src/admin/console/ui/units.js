// Sizes and durations as people write them, like "512 MiB" and "30 s".

import { parsedField } from "./fields.js";

const AMOUNT = /^(?<number>\d+(\.\d+)?|\d{1,3}(,\d{3})+)\s*(?<unit>[a-z]*)$/i;

// A unit is its size, and then its spellings. The first spelling is the one that is shown.
const BYTES = [
  [2 ** 50, "PiB", "Pi"],
  [2 ** 40, "TiB", "Ti"],
  [1e12, "TB"],
  [2 ** 30, "GiB", "Gi"],
  [1e9, "GB"],
  [2 ** 20, "MiB", "Mi"],
  [1e6, "MB"],
  [2 ** 10, "KiB", "Ki"],
  [1e3, "kB"],
  [1, "B", "byte", "bytes"],
];
const SECONDS = [
  [86_400, "d", "day", "days"],
  [3600, "h", "hour", "hours"],
  [60, "min", "m", "minute", "minutes"],
  [1, "s", "sec", "second", "seconds"],
];
const MILLISECONDS = [...SECONDS.map(([size, ...spellings]) => [size * 1000, ...spellings]), [1, "ms"]];

/** Only 0 needs no unit, since a bare 512 is seldom meant as bytes. */
function parse(units, text) {
  const { number, unit } = AMOUNT.exec(text)?.groups ?? {};
  if (number === undefined) return undefined;
  if (number === "0" && unit === "") return 0;
  const isWritten = (spelling) => spelling.toLowerCase() === unit.toLowerCase();
  const [size] = units.find(([, ...spellings]) => spellings.some(isWritten)) ?? [];
  return size && Math.round(Number(number.replaceAll(",", "")) * size);
}

/** In the largest unit that divides it, so that nothing is rounded. */
function show(units, amount) {
  if (amount === 0) return "0";
  const [size, spelling] = units.find(([size]) => amount % size === 0);
  return `${amount / size} ${spelling}`;
}

function quantity(units, expected) {
  return {
    show: (amount) => show(units, amount),
    field(label, { value, ...options } = {}) {
      const text = value === undefined ? undefined : show(units, value);
      return parsedField(label, { value: text, parse: (typed) => parse(units, typed), expected, ...options });
    },
  };
}

export const inBytes = quantity(BYTES, "a size with its unit, like 512 MiB or 2 GB");
export const inMilliseconds = quantity(MILLISECONDS, "a time with its unit, like 500 ms or 30 s");
export const inSeconds = quantity(SECONDS, "a time with its unit, like 12 h or 90 days");
