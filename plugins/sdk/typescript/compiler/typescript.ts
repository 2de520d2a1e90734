import type TypeScript from "typescript";

import { requireInProject } from "./project.ts";

/** The project's own compiler. */
export const ts = requireInProject("typescript") as typeof TypeScript;

/** A fault in the author's code, reported at the call that led to it. */
export class BuildError extends Error {}
