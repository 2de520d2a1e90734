// JSON whose numbers keep their digits. JavaScript's own numbers would round a 19-digit id.

export const KEEPS_DIGITS = "rawJSON" in JSON;

/** A number that would be written otherwise than it was read becomes raw JSON, which `JSON.stringify` copies. */
export function parseExactly(text) {
  if (!KEEPS_DIGITS) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) => {
    const wouldChange = typeof value === "number" && String(value) !== source;
    return wouldChange ? JSON.rawJSON(source) : value;
  });
}

export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
}

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
