// Type-checks a project, and appends to each call of the SDK what only the build can know.

import { realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type TS from "typescript";

import { schemaMembers } from "./converters.ts";
import { readFolder } from "./folder.ts";
import { SDK, TEST_FILE } from "./project.ts";
import { type Derived, form, signature } from "./signature.ts";
import { BuildError, ts } from "./typescript.ts";

export interface Compiled {
  /** The new text of each file that changed. */
  sources: Record<string, string>;
  errors: string[];
  warnings: string[];
  /** The test files that tsconfig.json includes. */
  tests: string[];
}

/** Test files are checked only for a run of the tests. */
export function compile(tsconfig: string, { withTests = false } = {}): Compiled {
  const diagnostics: TS.Diagnostic[] = [];
  const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: (found: TS.Diagnostic) => diagnostics.push(found) };
  const config = ts.getParsedCommandLineOfConfigFile(resolve(tsconfig), {}, host);
  const files = config?.fileNames ?? [];
  const tests = files.filter((file) => TEST_FILE.test(file));
  const roots = withTests ? files : files.filter((file) => !tests.includes(file));
  const program = ts.createProgram(roots, config?.options ?? {});
  diagnostics.push(...(config?.errors ?? []), ...ts.getPreEmitDiagnostics(program));
  const errors = diagnostics.map(({ file, start, messageText }) =>
    located(file, start, ts.flattenDiagnosticMessageText(messageText, "\n")),
  );
  const compiled: Compiled = { sources: {}, errors, warnings: [], tests };
  if (errors.length > 0) return compiled;
  for (const file of program.getSourceFiles()) {
    if (file.isDeclarationFile) continue;
    const text = rewrite(file, program.getTypeChecker(), compiled);
    // The bundler knows a file by its real path.
    if (text !== file.text) compiled.sources[realpathSync(file.fileName)] = text;
  }
  return compiled;
}

/** Adds no line before the file's last, so that stack traces keep the author's line numbers. */
function rewrite(file: TS.SourceFile, checker: TS.TypeChecker, { errors, warnings }: Compiled): string {
  const imports = new Set<string>();
  let text = "";
  let copied = 0;
  const visit = (node: TS.Node): void => {
    // Children first, so that insertions come in the order of the text.
    ts.forEachChild(node, visit);
    if (!ts.isCallExpression(node)) return;
    try {
      const found = derivedArgument(node, checker);
      if (!found) return;
      const { data, uses, skipped } = found;
      if (uses?.warning) warnings.push(located(file, node.getStart(), uses.warning));
      const members = uses ? schemaMembers(uses, checker, imports) : [];
      const json = JSON.stringify(data);
      const added =
        "undefined, ".repeat(skipped) + (members.length > 0 ? `{ ...${json}, ${members.join(", ")} }` : json);
      text += file.text.slice(copied, node.arguments.end) + (node.arguments.hasTrailingComma ? " " : ", ") + added;
      copied = node.arguments.end;
    } catch (error) {
      if (!(error instanceof BuildError)) throw error;
      errors.push(located(file, node.getStart(), error.message));
    }
  };
  visit(file);
  return [text + file.text.slice(copied), ...imports].join("\n");
}

/** `skipped` counts the optional arguments that the call leaves out before it. */
function derivedArgument(
  call: TS.CallExpression,
  checker: TS.TypeChecker,
): (Derived<unknown> & { skipped: number }) | undefined {
  const callee = checker.getResolvedSignature(call)?.declaration;
  if (!callee || realpathSync(dirname(callee.getSourceFile().fileName)) !== join(SDK, "src")) return undefined;
  const position = callee.parameters.findIndex((parameter) => parameter.name?.getText() === "derived");
  const name = ts.getNameOfDeclaration(callee)?.getText();
  const derive = name !== undefined && Object.hasOwn(DERIVERS, name) ? DERIVERS[name] : undefined;
  if (!derive || position < call.arguments.length) return undefined;
  if (call.arguments.some(ts.isSpreadElement)) throw new BuildError("write these arguments out, without `...`");
  return { ...derive(call, checker), skipped: position - call.arguments.length };
}

const DERIVERS: Record<string, (call: TS.CallExpression, checker: TS.TypeChecker) => Derived<unknown>> = {
  tool: (call, checker) => signature(call, checker, true),
  prompt: (call, checker) => signature(call, checker, false),
  elicit: form,
  embed: (call) => {
    const [folder] = call.arguments;
    if (!folder || !ts.isStringLiteralLike(folder)) throw new BuildError("embed takes a string literal");
    return { data: readFolder(resolve(dirname(call.getSourceFile().fileName), folder.text)) };
  },
};

function located(file: TS.SourceFile | undefined, position: number | undefined, message: string): string {
  if (!file) return message;
  const { line, character } = file.getLineAndCharacterOfPosition(position ?? 0);
  return `${relative(".", file.fileName)}:${line + 1}:${character + 1}: ${message}`;
}
