// Finds the schema behind a type like `z.infer<typeof S>`. The type alone has lost the schema's constraints.

import type TS from "typescript";

import { ts } from "./typescript.ts";

export interface Inferred {
  /** Names the schema at the call. */
  expression: string;
  /** The schema's own type. */
  type: TS.Type;
  takesInput: boolean;
}

export function memberType(type: TS.Type | undefined, name: string, checker: TS.TypeChecker): TS.Type | undefined {
  const member = type && checker.getNonNullableType(type).getProperty(name);
  return member && checker.getNonNullableType(checker.getTypeOfSymbol(member));
}

/** Gives a warning where a schema is only part of the type, or cannot be named at the call. */
export function inferredFrom(
  type: TS.Type,
  annotation: TS.Node | undefined,
  call: TS.CallExpression,
  checker: TS.TypeChecker,
  advice: string,
): { inferred?: Inferred; warning?: string } {
  for (const query of annotation ? schemaQueries(annotation, checker) : []) {
    const schema = checker.getTypeFromTypeNode(query);
    const types = memberType(memberType(schema, "~standard", checker), "types", checker);
    const isSameAs = (side: string): boolean => {
      const other = memberType(types, side, checker);
      return other !== undefined && isSame(type, other, checker);
    };
    if (!isSameAs("output") && !isSameAs("input")) continue;
    const expression = query.exprName.getText();
    if (!isNameable(query.exprName, call, checker)) {
      return { warning: `the constraints of ${expression} are not enforced, since it is not in scope here: ${advice}` };
    }
    // Where both sides have one type, only the spelling tells them apart.
    const saysInput = ts.isTypeReferenceNode(query.parent) && /(input|inferIn)$/i.test(query.parent.typeName.getText());
    return { inferred: { expression, type: schema, takesInput: saysInput || !isSameAs("output") } };
  }
  if (!mentionsSchema(type, annotation, checker)) return {};
  return { warning: `a schema's constraints are not enforced in this type: write one for all of it, and ${advice}` };
}

/** Whether any part of a type was inferred from a schema. */
export function mentionsSchema(type: TS.Type, annotation: TS.Node | undefined, checker: TS.TypeChecker): boolean {
  if (annotation && schemaQueries(annotation, checker).length > 0) return true;
  // A set is iterated with what is added to it meanwhile. The limit is for generic types that nest without end.
  const types = new Set([type]);
  for (const part of types) {
    if (types.size > 10_000) break;
    if (part.isUnionOrIntersection()) {
      for (const member of part.types) types.add(member);
    } else if (checker.isArrayType(part) || checker.isTupleType(part)) {
      for (const item of checker.getTypeArguments(part as TS.TypeReference)) types.add(item);
    } else if (part.flags & ts.TypeFlags.Object) {
      for (const member of part.getProperties()) {
        if (member.declarations?.some((declaration) => declaresSchema(declaration, checker))) return true;
        types.add(checker.getTypeOfSymbol(member));
      }
    }
  }
  return false;
}

/** An inferred member keeps its declaration, which is the `n: z.number()` in the schema. */
function declaresSchema(declaration: TS.Declaration, checker: TS.TypeChecker): boolean {
  if (ts.isPropertySignature(declaration) && declaration.type && schemaQueries(declaration.type, checker).length > 0) {
    return true;
  }
  const name = ts.getNameOfDeclaration(declaration);
  return name !== undefined && isSchema(checker.getTypeAtLocation(name));
}

/** Each `typeof S` of a schema in a type's text, and in the author's types that it refers to. */
function schemaQueries(root: TS.Node, checker: TS.TypeChecker): TS.TypeQueryNode[] {
  const queries: TS.TypeQueryNode[] = [];
  const seen = new Set<TS.Node>();
  const visit = (node: TS.Node): void => {
    if (seen.has(node)) return;
    seen.add(node);
    if (ts.isTypeQueryNode(node) && isSchema(checker.getTypeFromTypeNode(node))) queries.push(node);
    const declarations = ts.isIdentifier(node)
      ? original(checker.getSymbolAtLocation(node), checker)?.declarations
      : [];
    for (const declaration of declarations ?? []) {
      const isType = ts.isTypeAliasDeclaration(declaration) || ts.isInterfaceDeclaration(declaration);
      // `typeof S` names a value, though a type may share its name.
      const isValue = ts.isTypeQueryNode(node.parent);
      if (isType && !isValue && !declaration.getSourceFile().isDeclarationFile) visit(declaration);
    }
    ts.forEachChild(node, visit);
  };
  visit(root);
  return queries;
}

/** Whether the same name, written at the call, is the same schema and already has its value. */
function isNameable(name: TS.EntityName, call: TS.CallExpression, checker: TS.TypeChecker): boolean {
  if (ts.isQualifiedName(name)) return isNameable(name.left, call, checker);
  const local = checker.resolveName(name.text, call, ts.SymbolFlags.Value | ts.SymbolFlags.Alias, false);
  if (!local || original(local, checker) !== original(checker.getSymbolAtLocation(name), checker)) return false;
  if (local.declarations?.some(ts.isTypeOnlyImportDeclaration)) return false;
  const declaration = local.valueDeclaration;
  if (!declaration || declaration.getSourceFile() !== call.getSourceFile()) return true;
  return declaration.end <= call.pos || ts.findAncestor(call, ts.isFunctionLike) !== undefined;
}

function original(symbol: TS.Symbol | undefined, checker: TS.TypeChecker): TS.Symbol | undefined {
  if (!symbol) return undefined;
  return checker.getExportSymbolOfSymbol(
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
  );
}

function isSchema(type: TS.Type): boolean {
  return type.getProperty("~standard") !== undefined;
}

/** Types that differ by an optional member are assignable both ways, so the members are counted too. */
function isSame(one: TS.Type, other: TS.Type, checker: TS.TypeChecker): boolean {
  if (one.getProperties().length !== other.getProperties().length) return false;
  return checker.isTypeAssignableTo(one, other) && checker.isTypeAssignableTo(other, one);
}
