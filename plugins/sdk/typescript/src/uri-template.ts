// RFC 6570 templates. The host does not say which template matched, and gives no variables for a URI that is also
// listed, so the SDK matches too, as the host does.

import { Expression, type Variables } from "./uri-expression.ts";

type Part = string | Expression;

/** RFC 3986's reserved characters mean something else when they are encoded, and so does `%`. */
const DISTINCT_WHEN_ENCODED = /[:/?#[\]@!$&'()*+,;=%]/;
/** The escapes of one character in UTF-8, or a bare `%`. */
const ESCAPE = /%[c-f][\da-f](%[89ab][\da-f]){1,3}|%[\da-f]{2}|%/gi;

export class UriTemplate {
  readonly #parts: Part[] = [];

  constructor(template: string) {
    for (const [index, text] of withLowerScheme(template)
      .split(/\{([^}]*)\}/)
      .entries()) {
      const part = index % 2 === 0 ? respelled(text) : new Expression(text);
      const last = this.#parts.at(-1);
      // A query's parameters may come in any order.
      if (isQuery(last) && isQuery(part)) last.variables.push(...part.variables);
      else if (part !== "") this.#parts.push(part);
    }
  }

  /** Undefined if the URI does not fit. It never backtracks: a value ends where the text after it first fits. */
  match(uri: string): Variables | undefined {
    const values: Variables = {};
    let rest = respelled(withLowerScheme(uri));
    for (const [index, part] of this.#parts.entries()) {
      if (typeof part === "string") {
        if (!rest.startsWith(part)) return undefined;
        rest = rest.slice(part.length);
        continue;
      }
      const text = room(rest, part, this.#parts.slice(index + 1));
      const taken = text === undefined ? undefined : part.read(text, values);
      // In `{a}{b}` nothing says where `a` ends, so it has taken all.
      const mayBeEmpty = part.lead !== "" || this.#parts[index - 1] instanceof Expression;
      if (taken === undefined || (taken === 0 && !mayBeEmpty)) return undefined;
      rest = rest.slice(taken);
    }
    return rest === "" ? values : undefined;
  }
}

/** The start of `whole` that an expression may take, and still leave the later parts theirs. */
function room(whole: string, own: Expression, later: Part[]): string | undefined {
  let text = whole;
  for (const lead of later.filter(followsPath).map(leadOf)) {
    if (lead !== own.lead && !(own.lead === "?" && lead === "&")) text = before(text, text.indexOf(lead));
  }
  const path = later.slice(0, later.findLastIndex((part) => !followsPath(part)) + 1);
  const position = path.findIndex((part) => typeof part === "string");
  const literal = path[position];
  if (typeof literal === "string") {
    const isLast = position === path.length - 1;
    if (isLast ? !text.endsWith(literal) : !text.includes(literal)) return undefined;
    // The literal may begin with the expression's own lead, as in `{/a}/{b}`.
    const afterLead = text.startsWith(own.lead) ? text.indexOf(literal, own.lead.length) : -1;
    const start = afterLead < 0 ? text.indexOf(literal) : afterLead;
    text = text.slice(0, isLast ? -literal.length : start);
  }
  const next = leadOf(path[0]);
  if (next === own.lead) return text;
  // An extension is what follows the last dot of the last segment.
  if (next === ".") return before(text, text.search(/\.[^./]*$/));
  return next === ";" ? before(text, text.indexOf(";")) : text;
}

function before(text: string, index: number): string {
  return index < 0 ? text : text.slice(0, index);
}

function leadOf(part: Part | undefined): string {
  return part instanceof Expression ? part.lead : "";
}

function isQuery(part: Part | undefined): part is Expression {
  return leadOf(part) === "?" || leadOf(part) === "&";
}

function followsPath(part: Part): boolean {
  return leadOf(part) === "#" || isQuery(part);
}

function withLowerScheme(uri: string): string {
  return uri.replace(/^[^:/{]*:/, (scheme) => scheme.toLowerCase());
}

/** One spelling for comparisons, with no needless escapes. */
function respelled(text: string): string {
  return text.replace(ESCAPE, (escape) => {
    // A bare `%` must not form an escape with what is decoded after it.
    if (escape === "%") return "%25";
    const character = new URLSearchParams(`v=${escape}`).get("v") ?? "";
    return DISTINCT_WHEN_ENCODED.test(character) ? escape.toUpperCase() : character;
  });
}
