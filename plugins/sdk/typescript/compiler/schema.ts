// From a TypeScript type to its JSON Schema.

import type TS from "typescript";

import type { Schema } from "../src/json.ts";
import { documented } from "./jsdoc.ts";
import { BuildError, ts } from "./typescript.ts";

/** Arguments are plain parsed JSON, while a result passes through `JSON.stringify`, which can also write a `Date`. */
type Direction = "input" | "output";

export function isAbsent(type: TS.Type): boolean {
  return (type.flags & (ts.TypeFlags.Undefined | ts.TypeFlags.Void)) !== 0;
}

/** A type as the members of a union, without `undefined`. */
export function membersOf(type: TS.Type): TS.Type[] {
  return (type.isUnion() ? type.types : [type]).filter((member) => !isAbsent(member));
}

export function schemaOf(members: TS.Type[], checker: TS.TypeChecker, direction: Direction): Schema {
  const deriver = new Deriver(checker, direction);
  const schema = deriver.union(members);
  return Object.keys(deriver.definitions).length > 0 ? { ...schema, $defs: deriver.definitions } : schema;
}

/** Inlines every type, since many clients do not follow `$ref`, unless it contains itself. */
class Deriver {
  readonly definitions: Record<string, Schema> = {};
  readonly #checker: TS.TypeChecker;
  readonly #direction: Direction;
  readonly #open = new Set<TS.Type>();
  readonly #recursive = new Map<TS.Type, string>();

  constructor(checker: TS.TypeChecker, direction: Direction) {
    this.#checker = checker;
    this.#direction = direction;
  }

  union(members: TS.Type[]): Schema {
    // The checker holds `boolean` as `true | false`, and an enum as its members.
    const truths = members.filter((member) => member.flags & ts.TypeFlags.BooleanLiteral);
    const strings = members.filter((member) => member.isStringLiteral()).map((member) => member.value);
    const numbers = members.filter((member) => member.isNumberLiteral()).map((member) => member.value);
    const others = members.filter(
      (member) => !member.isStringLiteral() && !member.isNumberLiteral() && !truths.includes(member),
    );
    const schemas = others.map((member) => this.#single(member));
    if (truths.length > 1) schemas.unshift({ type: "boolean" });
    if (truths.length === 1)
      schemas.unshift({ type: "boolean", enum: truths.map((truth) => this.#name(truth) === "true") });
    if (numbers.length > 0) schemas.unshift({ type: "number", enum: numbers });
    if (strings.length > 0) schemas.unshift({ type: "string", enum: strings });
    // Null goes last, where readers expect it.
    schemas.sort((a, b) => Number(a.type === "null") - Number(b.type === "null"));
    const [first = { not: {} }] = schemas;
    return schemas.length > 1 ? { anyOf: schemas } : first;
  }

  #single(type: TS.Type): Schema {
    const { TypeFlags } = ts;
    if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) return {};
    if (type.flags & TypeFlags.Never) return { not: {} };
    if (type.flags & TypeFlags.Null) return { type: "null" };
    if (type.flags & TypeFlags.StringLike) return { type: "string" };
    if (type.flags & TypeFlags.NumberLike) return { type: "number" };
    if (type.flags & TypeFlags.NonPrimitive) return { type: "object" };
    // A branded primitive, like `string & { brand: "id" }`.
    const primitive = type.isIntersection() && type.types.find((part) => !(part.flags & TypeFlags.Object));
    if (primitive) return this.union([primitive]);
    if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection))) throw this.#notJson(type);
    if (this.#open.has(type)) return { $ref: `#/$defs/${this.#definitionName(type)}` };
    if (this.#open.size > 64) throw new BuildError("the type nests without end");
    this.#open.add(type);
    const schema = this.#container(type);
    this.#open.delete(type);
    const name = this.#recursive.get(type);
    if (name !== undefined) this.definitions[name] = schema;
    return schema;
  }

  #container(type: TS.Type): Schema {
    const checker = this.#checker;
    if (checker.isArrayType(type) || checker.isTupleType(type)) {
      const items = checker.getTypeArguments(type as TS.TypeReference).map((item) => this.union(membersOf(item)));
      return checker.isTupleType(type)
        ? this.#tuple(type as TS.TupleTypeReference, items)
        : { type: "array", items: items[0] ?? {} };
    }
    if (this.#direction === "output" && this.#name(type) === "Date") return { type: "string", format: "date-time" };
    const isFunction = (candidate: TS.Type): boolean => candidate.getCallSignatures().length > 0;
    const members = checker.getPropertiesOfType(type);
    if (isFunction(type) || members.some((member) => isFunction(checker.getTypeOfSymbol(member))))
      throw this.#notJson(type);
    const properties: Record<string, Schema> = {};
    const required: string[] = [];
    for (const member of members) {
      const memberType = checker.getTypeOfSymbol(member);
      const present = membersOf(memberType);
      if (present.length === 0) continue;
      const schema = this.union(present);
      const alias = checker.getNonNullableType(memberType).aliasSymbol;
      const isOwn = alias?.declarations?.some((declaration) => !declaration.getSourceFile().isDeclarationFile);
      properties[member.name] = documented(
        alias && isOwn ? documented(schema, alias, checker) : schema,
        member,
        checker,
      );
      const mayBeAbsent =
        member.flags & ts.SymbolFlags.Optional || (memberType.isUnion() && memberType.types.some(isAbsent));
      if (!mayBeAbsent) required.push(member.name);
    }
    const rest = type.getStringIndexType();
    return {
      type: "object",
      properties,
      ...(required.length > 0 && { required }),
      ...(rest && { additionalProperties: this.union(membersOf(rest)) }),
    };
  }

  #tuple(type: TS.TupleTypeReference, items: Schema[]): Schema {
    const { fixedLength, minLength: minItems } = type.target;
    const [rest, ...afterRest] = items.slice(fixedLength);
    if (afterRest.length > 0) throw new BuildError(`${this.#name(type)} has no JSON Schema: put its rest element last`);
    const prefix = fixedLength > 0 && { prefixItems: items.slice(0, fixedLength) };
    return { type: "array", ...prefix, minItems, ...(rest ? { items: rest } : { maxItems: fixedLength }) };
  }

  #definitionName(type: TS.Type): string {
    const base = (type.aliasSymbol ?? type.getSymbol())?.name.replace(/\W/g, "") ?? "Type";
    const name = this.#recursive.get(type) ?? `${base}${this.#recursive.size || ""}`;
    this.#recursive.set(type, name);
    return name;
  }

  #name(type: TS.Type): string {
    return this.#checker.typeToString(type);
  }

  #notJson(type: TS.Type): BuildError {
    return new BuildError(`${this.#name(type)} is not JSON data, so it has no schema`);
  }
}
