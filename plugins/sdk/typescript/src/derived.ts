// The build appends what it derives from types and JSDoc as the last argument of a call.

import type { Schema } from "./json.ts";
import type { Converters, StandardSchema } from "./standard.ts";

/** What the build found out about the schemas of a call. */
export interface Schemas {
  /** The `S` of a type like `z.infer<typeof S>`. */
  schema?: StandardSchema;
  /** That type is what the schema takes, as in `z.input<typeof S>`, so it is only to be checked. */
  takesInput?: boolean;
  converters?: Converters;
}

/** What the build read from a use of `elicit`. */
export interface Form extends Schemas {
  form?: Schema;
}

/** What the build read from a handler. */
export interface Signature extends Schemas {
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
