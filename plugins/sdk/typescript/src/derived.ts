// The build appends what it derives from types and JSDoc as the last argument of a call.

import type { Schema } from "./json.ts";

/** What the build read from a handler. */
export interface Signature {
  description?: string;
  input: Schema;
  output?: Schema;
  /** The handler returns data that is not an object, so it goes under `result`. */
  wrapped?: boolean;
  /** The handler has no parameter for a context. */
  plain?: boolean;
}

export function required<T>(derived: T | undefined, call: string): T {
  if (derived === undefined) {
    throw new TypeError(`the build did not see this use of ${call}: call it directly, in a TypeScript file`);
  }
  return derived;
}
