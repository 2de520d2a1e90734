// esbuild turns `async (a) => {...}` into `(a) => __async(this, null, function* () {...})`. So each call makes a
// generator function, which costs the interpreter more than a small function's own work. Here it is made only once:
//
//     var __berthBody1;
//     (a) => __berthSteps((__berthBody1 ??= (0, function* (a) {...})).call(this, a))
//
// A body that awaits nothing becomes a plain function, which `__berthAtOnce` runs.

import type * as acorn from "acorn";

import { isFunction, type Node, type Rewrite } from "./rewrite.ts";

/** These have no variables, and evaluate each of their parts at most once. */
const SCOPELESS = [
  /^(?!Arrow|Function)\w*Expression$/,
  /^(Class\w+|MethodDefinition|Property|SpreadElement)$/,
  /^(Variable\w+|Export\w+|(Expression|Return|If)Statement)$/,
];

/** The names of a function's parameters, unless one is a pattern, or has a default that may capture another. */
function parameterNames({ params }: acorn.Function): string[] | undefined {
  const plain = params.map((param) => {
    if (param.type === "AssignmentPattern" && param.right.type === "Literal") return param.left;
    return param.type === "RestElement" ? param.argument : param;
  });
  return plain.every((param) => param.type === "Identifier") ? plain.map(({ name }) => name) : undefined;
}

/** The place in `ancestors` of the function that does nothing but return the last one, or -1. */
function wrapperAt(ancestors: Node[]): number {
  const [third, second, first, call] = ancestors.slice(-4);
  if (first?.type === "ArrowFunctionExpression" && first.body === call) return ancestors.length - 2;
  const isAlone = first?.type === "ReturnStatement" && second?.type === "BlockStatement" && second.body.length === 1;
  return isAlone && third && isFunction(third) ? ancestors.length - 4 : -1;
}

/**
 * Where to declare the variable that keeps the body of the function at `index`. It must be new whenever a variable
 * that the body can see is. So no loop or other function may come between.
 */
function declarationPlace(ancestors: Node[], index: number): { start: number; keyword: string } | undefined {
  const at = ancestors.slice(0, index).findLastIndex((node) => !SCOPELESS.some((type) => type.test(node.type)));
  const scope = ancestors[at];
  if (scope?.type !== "BlockStatement" && scope?.type !== "Program") return undefined;
  const { start } = scope.body.find((statement) => !("directive" in statement))!;
  return { start, keyword: at === 0 || isFunction(ancestors[at - 1]!) ? "var" : "let" };
}

/** `helper` is the name that esbuild gave to `__async`. */
export function reuseAsyncBodies(helper: string): Rewrite {
  const awaiting = new Set<Node>();
  let count = 0;
  return (node, ancestors, code) => {
    if (node.type === "YieldExpression") for (const outer of ancestors) awaiting.add(outer);
    if (node.type !== "CallExpression" || node.callee.type !== "Identifier" || node.callee.name !== helper) return [];
    const [receiver, args, body] = node.arguments;
    // Otherwise esbuild has moved the parameters into the body, or that uses `arguments`.
    if (args?.type !== "Literal" || body?.type !== "FunctionExpression" || body.params.length > 0) return [];
    const index = wrapperAt(ancestors);
    const names = index < 0 ? undefined : parameterNames(ancestors[index] as acorn.Function)?.join(", ");
    const place = declarationPlace(ancestors, index);
    if (names === undefined || place === undefined) return [];

    const variable = `__berthBody${++count}`;
    const self = code.slice(receiver!.start, receiver!.end);
    const [before, after] = awaiting.has(body)
      ? [`__berthSteps((${variable} ??= (0, function* (${names}) `, `)).call(${self}, ${names})`]
      : [`__berthAtOnce(${self}, [${names}], ${variable} ??= (0, function (${names}) `, ")"];
    return [
      { start: place.start, end: place.start, text: `${place.keyword} ${variable}; ` },
      { start: node.start, end: body.body.start, text: before },
      { start: body.end, end: body.end, text: after },
    ];
  };
}
