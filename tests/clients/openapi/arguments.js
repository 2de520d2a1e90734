// Makes up a tool's arguments from its input schema alone.

import assert from "node:assert/strict";

import Ajv from "ajv/dist/2020.js";
import { generateSync } from "json-schema-faker";

const ATTEMPTS = 50;
const ajv = new Ajv({ strict: false, validateFormats: false, unicodeRegExp: false });

/** The generator misses some constraints, so it tries seeds until the schema is met. The API is asked only once. */
export function argumentsFor({ name, inputSchema }, seed) {
  const isValid = ajv.compile(inputSchema);
  for (let attempt = 0; attempt < ATTEMPTS; attempt += 1) {
    const args = generateSync(inputSchema, {
      seed: seed * ATTEMPTS + attempt,
      // Most optional arguments at first, and fewer as attempts fail.
      optionalsProbability: 0.8 * (1 - attempt / ATTEMPTS),
      maxDepth: 12,
      outputTransform: usable,
    });
    if (isValid(args)) return args;
  }
  assert.fail(`no arguments for ${name}: ${ajv.errorsText(isValid.errors)}`);
}

/** A path segment cannot be empty, and the generator knows nothing of `contentEncoding`. */
function usable(value, schema) {
  if (typeof value !== "string") return value;
  if (schema.contentEncoding === "base64") return Buffer.from(`bytes of ${value}`).toString("base64");
  return value === "" && !schema.enum ? "a" : value;
}
