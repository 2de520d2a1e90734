// Changes a bundle by its syntax tree, line for line.

import type * as acorn from "acorn";

import type { Tools } from "./tools.ts";

export type Node = acorn.AnyNode;

/** Replaces the text from `start` to `end`. */
export interface Edit {
  start: number;
  end: number;
  text: string;
}

/** `ancestors` ends with the node itself. A node is visited after all that it contains. */
export type Rewrite = (node: Node, ancestors: Node[], code: string) => Edit[];

export function isFunction(node: Node): boolean {
  return node.type.includes("Function");
}

/** Keeps the number of lines, so that the source map stays true. */
export function inPlaceOf(old: string, text: string): string {
  return text + "\n".repeat(old.split("\n").length - text.split("\n").length);
}

/** A syntax tree takes many times the memory of its code. */
const MAX_CHARACTERS = 32 << 20;

function findEdits({ parse, walk }: Tools, code: string, rewrites: Rewrite[]): Edit[] {
  if (code.length > MAX_CHARACTERS) return [];
  const edits: Edit[] = [];
  try {
    walk(parse(code, { ecmaVersion: "latest", sourceType: "module" }), (node, _, ancestors) => {
      for (const find of rewrites) edits.push(...find(node, ancestors, code));
    });
  } catch (error) {
    // The code is too deep for the stack, or has a fault that the engine will report.
    if (error instanceof RangeError || error instanceof SyntaxError) return [];
    throw error;
  }
  return edits;
}

/** Rewrites only make code faster, so what is too large for them is left as it is. */
export function rewrite(tools: Tools, code: string, rewrites: Rewrite[]): string {
  const edits = findEdits(tools, code, rewrites);
  edits.sort((a, b) => a.start - b.start || a.end - b.end);
  const pieces: string[] = [];
  let position = 0;
  for (const { start, end, text } of edits) {
    pieces.push(code.slice(position, start), inPlaceOf(code.slice(start, end), text));
    position = end;
  }
  return pieces.join("") + code.slice(position);
}
