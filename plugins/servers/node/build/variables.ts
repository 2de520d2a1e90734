// Turns `const` and `let` into `var` where no program can tell the difference. The interpreter marks each of the
// first two as unset when it enters their block, and checks for that mark whenever it reads one.

import type * as acorn from "acorn";

import { isFunction, type Node, type Rewrite } from "./rewrite.ts";

interface Candidate {
  declaration: acorn.VariableDeclaration;
  block: acorn.BlockStatement;
}

/** The function that has the block at the end of `ancestors`, unless a call may enter that block more than once. */
function soleOwner(ancestors: Node[]): Node | undefined {
  const owner = ancestors.findLast((node) => isFunction(node) || /^(For|While|DoWhile|StaticBlock)/.test(node.type));
  return owner && isFunction(owner) ? owner : undefined;
}

export function preferVar(): Rewrite {
  /** Where each name stands. */
  const mentions = new Map<string, number[]>();
  const candidates = new Map<Node, Candidate[]>();

  /** Whether its function has the name only here, and from the end of this declarator to the end of its block. */
  const isUsedOnlyOnceSet = ({ id, end }: acorn.VariableDeclarator, block: Node, owner: Node): boolean => {
    if (id.type !== "Identifier") return false;
    const places = mentions.get(id.name)!;
    const inOwner = places.slice(places.findLastIndex((place) => place < owner.start) + 1);
    return inOwner.every((place) => place === id.start || (place >= end && place < block.end));
  };

  return (node, ancestors) => {
    if (node.type === "Identifier") {
      const places = mentions.get(node.name) ?? [];
      places.push(node.start);
      mentions.set(node.name, places);
    }
    // A function declaration can be called before the statements above it have run.
    if (node.type === "BlockStatement" && !node.body.some(({ type }) => type === "FunctionDeclaration")) {
      const owner = soleOwner(ancestors);
      for (const declaration of node.body) {
        if (!owner || declaration.type !== "VariableDeclaration" || !/^(const|let)$/.test(declaration.kind)) continue;
        const found = candidates.get(owner) ?? [];
        found.push({ declaration, block: node });
        candidates.set(owner, found);
      }
    }
    // By now all the mentions in a function are known, but for those that it passes to `eval`.
    if (!candidates.has(node) || (mentions.get("eval")?.at(-1) ?? -1) > node.start) return [];
    return candidates.get(node)!.flatMap(({ declaration: { declarations, start, kind }, block }) => {
      if (!declarations.every((each) => isUsedOnlyOnceSet(each, block, node))) return [];
      return [{ start, end: start + kind.length, text: "var".padEnd(kind.length) }];
    });
  };
}
