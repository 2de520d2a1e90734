// RFC 6570 templates. The host does not say which template matched, and gives no variables for a URI that is also
// listed, so the SDK matches too.

/** An exploded variable, such as `{/path*}`, has a list. */
export type Variables = Record<string, string | string[]>;

interface Expression {
  operator: string;
  variables: { name: string; isExploded: boolean }[];
}

/** What an expression may expand to, and the separator of its values. */
const OPERATORS: Record<string, { pattern: string; separator: string }> = {
  "": { pattern: "([^/?#]+?)", separator: "," },
  "+": { pattern: "(.+?)", separator: "," },
  "#": { pattern: "(?:#(.*?))?", separator: "," },
  ".": { pattern: "(?:\\.([^/?#]*?))?", separator: "." },
  "/": { pattern: "(?:/([^?#]*?))?", separator: "/" },
  ";": { pattern: "(?:;([^/?#]*?))?", separator: ";" },
  "?": { pattern: "(?:\\?([^#]*?))?", separator: "&" },
  "&": { pattern: "(?:[?&]([^#]*?))?", separator: "&" },
};

export class UriTemplate {
  readonly #expressions: Expression[] = [];
  readonly #pattern: RegExp;

  constructor(template: string) {
    const parts = template.split(/\{([^}]*)\}/).map((part, index) => {
      if (index % 2 === 0) return literalPattern(part);
      const expression = parse(part);
      this.#expressions.push(expression);
      return patternOf(expression);
    });
    this.#pattern = new RegExp(`^${parts.join("")}$`, "s");
  }

  hasVariable(name: string): boolean {
    return this.#expressions.some(({ variables }) => variables.some((variable) => variable.name === name));
  }

  /** Undefined if the URI does not fit. */
  match(uri: string): Variables | undefined {
    const texts = this.#pattern.exec(uri)?.slice(1) as (string | undefined)[] | undefined;
    if (!texts) return undefined;
    const found: Variables = {};
    // A query's parameters come in any order, whichever of its expressions names them.
    const query = texts.filter((_, index) => isQuery(this.#expressions[index]?.operator)).join("&");
    this.#expressions.forEach((expression, index) => {
      const text = isQuery(expression.operator) ? query : texts[index];
      if (text === undefined) return;
      const isNamed = isQuery(expression.operator) || expression.operator === ";";
      Object.assign(found, isNamed ? byName(expression, text) : byPosition(expression, text));
    });
    return found;
  }
}

function parse(text: string): Expression {
  const operator = /^[+#./;?&]?/.exec(text)?.[0] ?? "";
  const specs = text.slice(operator.length).split(",");
  const variables = specs.map((spec) => ({ name: spec.replace(/\*$|:\d+$/, ""), isExploded: spec.endsWith("*") }));
  return { operator, variables };
}

function isQuery(operator: string | undefined): boolean {
  return operator === "?" || operator === "&";
}

function patternOf({ operator, variables }: Expression): string {
  // Each variable that is not exploded takes one segment at most.
  if (operator === "/" && !variables.some(({ isExploded }) => isExploded)) {
    return `(?:/([^/?#]*?(?:/[^/?#]*?){0,${variables.length - 1}}))?`;
  }
  return OPERATORS[operator]?.pattern ?? "";
}

/** A character that a URI should not hold matches its percent-encoding too. */
function literalPattern(literal: string): string {
  const anyCase = (escapes: string): string => escapes.replace(/[A-F]/g, (digit) => `[${digit}${digit.toLowerCase()}]`);
  return literal.replace(/(?:%[0-9a-fA-F]{2})+|[^!-~]|[$()*+.?[\\\]^{|}]/gu, (text) => {
    if (/^[!-~]$/.test(text)) return `\\${text}`;
    const character = percentDecoded(text);
    const encoded = anyCase(text.startsWith("%") ? text.toUpperCase() : encodeURI(text));
    return /[!-~]/.test(character) ? encoded : `(?:${character}|${encoded})`;
  });
}

function byName({ operator, variables }: Expression, text: string): Variables {
  const query = operator === ";" ? text.replace(/[+&]/g, encodeURIComponent).replaceAll(";", "&") : text;
  const parameters = new URLSearchParams(query);
  const found: Variables = {};
  for (const { name, isExploded } of variables) {
    const values = parameters.getAll(name);
    if (values.length > 0) found[name] = isExploded ? values : (values.at(-1) ?? "");
  }
  return found;
}

/** An exploded variable, or else the last one, takes the values that are left over. */
function byPosition({ operator, variables }: Expression, text: string): Variables {
  const separator = OPERATORS[operator]?.separator ?? ",";
  const values = text.split(separator);
  const found: Variables = {};
  variables.forEach(({ name, isExploded }, index) => {
    if (values.length === 0) return;
    const later = variables.length - index - 1;
    const taken = values.splice(0, isExploded || later === 0 ? Math.max(1, values.length - later) : 1);
    found[name] = isExploded ? taken.map(percentDecoded) : percentDecoded(taken.join(separator));
  });
  return found;
}

/** Unlike `decodeURIComponent`, this does not throw at a stray `%`. */
function percentDecoded(text: string): string {
  return new URLSearchParams(`v=${text.replace(/[+&]/g, encodeURIComponent)}`).get("v") ?? "";
}
