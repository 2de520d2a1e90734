// One `{...}` of a URI template, and the values that a part of a URI gives its variables.

/** An exploded variable has a list, or in a query that lacks its name, the pairs that no other variable takes. */
export type Variables = Record<string, string | string[] | Record<string, string>>;

interface Variable {
  name: string;
  /** `name*` takes any number of items. */
  isExploded: boolean;
  /** `name:3` is the first three characters. */
  maxLength: number;
}

export class Expression {
  readonly variables: Variable[];
  /** The character that its text begins with, if any. Such an expression may also be absent. */
  readonly lead: string;
  readonly #separator: string;
  /** What ends its text. */
  readonly #end: RegExp;

  constructor(text: string) {
    const operator = /^[+#./;?&]?/.exec(text)?.[0] ?? "";
    const specs = text.slice(operator.length).split(",");
    this.variables = specs.map((spec) => {
      const [name = "", length] = spec.replace(/\*$/, "").split(":");
      return { name, isExploded: spec.endsWith("*"), maxLength: Number(length ?? Infinity) };
    });
    this.lead = operator === "+" ? "" : operator;
    if (operator === "+" || operator === "#") [this.#separator, this.#end] = [",", /$/];
    else if (operator === "?" || operator === "&") [this.#separator, this.#end] = ["&", /#|$/];
    else if (operator === "/") [this.#separator, this.#end] = ["/", /[?#]|$/];
    else [this.#separator, this.#end] = [operator || ",", /[/?#]|$/];
  }

  /** Reads values from the start of `text`, and returns how much of it they took. Undefined if one is too long. */
  read(text: string, values: Variables): number | undefined {
    const isPresent = this.#separator === "&" ? /^[?&]/.test(text) : text.startsWith(this.lead);
    if (!isPresent) return 0;
    const rest = text.slice(this.lead.length);
    const body = rest.slice(0, rest.search(this.#end));
    const isNamed = this.#separator === "&" || this.#separator === ";";
    const { found, taken } = isNamed ? this.#byName(body) : this.#inOrder(body);
    for (const [{ name, maxLength }, value] of found) {
      if (typeof value === "string" && Array.from(value).length > maxLength) return undefined;
      // A prefix gives way to the whole value, where a template has both.
      if (maxLength === Infinity || !Object.hasOwn(values, name)) values[name] = value;
    }
    return this.lead.length + taken;
  }

  #inOrder(body: string): { found: Map<Variable, Variables[string]>; taken: number } {
    const count = this.variables.length;
    let items = body === "" ? [] : body.split(this.#separator);
    if (items.length > count && !this.variables.some(({ isExploded }) => isExploded)) {
      // Further segments are for what follows. A value may have any other separator in it.
      const last = this.#separator === "/" ? items.slice(count - 1, count) : items.slice(count - 1);
      items = [...items.slice(0, count - 1), last.join(this.#separator)];
    }
    const taken = items.join(this.#separator).length;
    const found = new Map<Variable, Variables[string]>();
    for (const [position, variable] of this.variables.entries()) {
      if (items.length === 0) break;
      const later = count - position - 1;
      const own = items.splice(0, variable.isExploded ? Math.max(1, items.length - later) : 1).map(decoded);
      found.set(variable, variable.isExploded ? own : own.join());
    }
    return { found, taken };
  }

  #byName(body: string): { found: Map<Variable, Variables[string]>; taken: number } {
    const query = this.#separator === ";" ? body.replace(/[+&]/g, encodeURIComponent).replaceAll(";", "&") : body;
    const pairs = new URLSearchParams(query);
    const others: [string, string][] = [];
    pairs.forEach((value, name) => {
      if (!this.variables.some((variable) => variable.name === name)) others.push([name, value]);
    });
    const found = new Map<Variable, Variables[string]>();
    for (const variable of this.variables) {
      const own = pairs.getAll(variable.name);
      if (own.length > 0) found.set(variable, variable.isExploded ? own : (own.at(-1) ?? ""));
      else if (variable.isExploded && others.length > 0) found.set(variable, Object.fromEntries(others.splice(0)));
    }
    return { found, taken: body.length };
  }
}

/** Unlike `decodeURIComponent`, this does not throw at a stray `%`. */
function decoded(text: string): string {
  return new URLSearchParams(`v=${text.replace(/[+&]/g, encodeURIComponent)}`).get("v") ?? "";
}
