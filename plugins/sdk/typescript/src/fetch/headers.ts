export type Pair = [name: string, value: string];
export type HeadersInit = Iterable<Iterable<unknown>> | Record<string, unknown>;

export const TOKEN = /^[!#$%&'*+.^_`|~\w-]+$/;
const OUTER_SPACE = /^[\t\n\r ]+|[\t\n\r ]+$/g;
const NOT_IN_VALUE = /[\0\n\r\u0100-\uffff]/;

/** Takes pairs as they are. Their names must be in lower case. */
export let trustedHeaders: (pairs: Pair[]) => Headers;
/** In the order in which they were added. */
export let pairsOf: (headers: Headers) => Pair[];

export class Headers {
  #pairs: Pair[] = [];

  static {
    pairsOf = (headers) => headers.#pairs;
    trustedHeaders = (pairs) => {
      const headers = new Headers();
      headers.#pairs = pairs;
      return headers;
    };
  }

  constructor(init?: HeadersInit) {
    if (init === undefined) return;
    if (typeof init !== "object" || init === null) throw new TypeError("headers must be an object or a list of pairs");
    if (#pairs in init) {
      this.#pairs = init.#pairs.slice();
    } else if (Symbol.iterator in init) {
      for (const entry of init) {
        const pair = [...entry];
        if (pair.length !== 2) throw new TypeError("a header is a pair of a name and a value");
        this.append(pair[0], pair[1]);
      }
    } else {
      for (const name of Object.keys(init)) this.append(name, init[name]);
    }
  }

  get [Symbol.toStringTag](): string {
    return "Headers";
  }

  append(name: unknown, value: unknown): void {
    this.#pairs.push(checkedPair(name, value));
  }

  set(name: unknown, value: unknown): void {
    const pair = checkedPair(name, value);
    this.delete(name);
    this.#pairs.push(pair);
  }

  delete(name: unknown): void {
    const key = checkedName(name);
    this.#pairs = this.#pairs.filter((pair) => pair[0] !== key);
  }

  get(name: unknown): string | null {
    const key = checkedName(name);
    const separator = key === "cookie" ? "; " : ", ";
    let joined: string | null = null;
    for (const pair of this.#pairs) {
      if (pair[0] === key) joined = joined === null ? pair[1] : joined + separator + pair[1];
    }
    return joined;
  }

  has(name: unknown): boolean {
    return this.get(name) !== null;
  }

  getSetCookie(): string[] {
    return this.#pairs.filter((pair) => pair[0] === "set-cookie").map((pair) => pair[1]);
  }

  forEach(callback: (value: string, name: string, headers: Headers) => void, self?: unknown): void {
    for (const [name, value] of this.#sorted()) callback.call(self, value, name, this);
  }

  entries(): IterableIterator<Pair> {
    return this.#sorted().values();
  }

  keys(): IterableIterator<string> {
    const names = this.#sorted().map((pair) => pair[0]);
    return names.values();
  }

  values(): IterableIterator<string> {
    const values = this.#sorted().map((pair) => pair[1]);
    return values.values();
  }

  [Symbol.iterator](): IterableIterator<Pair> {
    return this.entries();
  }

  /** Sorted by name. Values of one name are joined, except cookies to set, which may hold commas. */
  #sorted(): Pair[] {
    const sorted: Pair[] = [];
    for (const [name, value] of this.#pairs.toSorted((a, b) => (a[0] < b[0] ? -1 : Number(a[0] > b[0])))) {
      const last = sorted.at(-1);
      if (last?.[0] === name && name !== "set-cookie") last[1] += (name === "cookie" ? "; " : ", ") + value;
      else sorted.push([name, value]);
    }
    return sorted;
  }
}

function checkedName(name: unknown): string {
  const text = String(name);
  if (!TOKEN.test(text)) throw new TypeError(`${JSON.stringify(text)} is not a valid header name`);
  return text.toLowerCase();
}

function checkedPair(name: unknown, value: unknown): Pair {
  const key = checkedName(name);
  const text = String(value).replace(OUTER_SPACE, "");
  // The value stays out of the message, since it may be a secret.
  if (NOT_IN_VALUE.test(text)) throw new TypeError(`the ${key} header has a line break or a character beyond Latin-1`);
  return [key, text];
}
