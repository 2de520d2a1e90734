const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const FORBIDDEN_IN_VALUE = /[\0\r\n\u0100-\uffff]/;

function checkedName(name: unknown): string {
  const text = String(name);
  if (!TOKEN.test(text)) throw new TypeError(`"${text}" is an invalid header name.`);
  return text.toLowerCase();
}

function checkedValue(name: string, value: unknown): string {
  const text = String(value).trim();
  // The value may be a secret, so the message leaves it out.
  if (FORBIDDEN_IN_VALUE.test(text)) throw new TypeError(`The header "${name}" has an invalid value.`);
  return text;
}

export type HeadersInit = Iterable<readonly unknown[]> | Record<string, unknown>;

export class Headers {
  readonly #values = new Map<string, string[]>();

  constructor(init?: HeadersInit | null) {
    if (!init) return;
    for (const [name, value] of Symbol.iterator in init ? init : Object.entries(init)) this.append(name, value);
  }

  get [Symbol.toStringTag](): string {
    return "Headers";
  }

  append(name: unknown, value: unknown): void {
    const key = checkedName(name);
    const values = this.#values.get(key);
    if (values) values.push(checkedValue(key, value));
    else this.#values.set(key, [checkedValue(key, value)]);
  }

  set(name: string, value: unknown): void {
    this.#values.set(checkedName(name), [checkedValue(name, value)]);
  }

  get(name: string): string | null {
    const key = String(name).toLowerCase();
    return this.#values.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: string): boolean {
    return this.#values.has(String(name).toLowerCase());
  }

  delete(name: string): void {
    this.#values.delete(String(name).toLowerCase());
  }

  entries(): ArrayIterator<[string, string]> {
    const entries: [string, string][] = [];
    for (const name of [...this.#values.keys()].sort()) {
      if (name === "set-cookie") for (const cookie of this.getSetCookie()) entries.push([name, cookie]);
      else entries.push([name, this.get(name)!]);
    }
    return entries.values();
  }

  keys(): Iterable<string> {
    return this.entries().map(([name]) => name);
  }

  values(): Iterable<string> {
    return this.entries().map(([, value]) => value);
  }

  forEach(callback: (value: string, name: string, headers: Headers) => void, self?: unknown): void {
    for (const [name, value] of this.entries()) callback.call(self, value, name, this);
  }

  [Symbol.iterator](): ArrayIterator<[string, string]> {
    return this.entries();
  }
}
