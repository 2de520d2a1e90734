// Intl, and the methods that depend on it. The engine has none, and the full polyfills have hundreds of megabytes.
// As the standard says, a locale that is missing gives the default one, which is American English.

import { DATE, DateTimeFormat, TIME } from "./dates.ts";
import { NumberFormat } from "./numbers.ts";
import * as text from "./text.ts";
import { zoneNames } from "./zones.ts";

function define(target: object, name: string, value: unknown): void {
  Object.defineProperty(target, name, { value, writable: true, configurable: true });
}

const toList = (locales: string | string[] = []): string[] => [locales].flat();

const Intl = {
  getCanonicalLocales: toList,
  supportedValuesOf: (key: string) => (key === "timeZone" ? zoneNames() : []),
};

for (const [name, Class] of Object.entries({ DateTimeFormat, NumberFormat, ...text })) {
  define(Class, "supportedLocalesOf", (locales: string[]) => toList(locales).filter((one) => /^en(-US)?$/.test(one)));
  // The older ones may be called without `new`.
  define(Intl, name, new Proxy(Class, { apply: (_, __, args) => Reflect.construct(Class, args) as unknown }));
}
define(globalThis, "Intl", Intl);

const DEFAULT_FIELDS = { toLocaleString: { ...DATE, ...TIME }, toLocaleDateString: DATE, toLocaleTimeString: TIME };
for (const [name, fields] of Object.entries(DEFAULT_FIELDS)) {
  define(Date.prototype, name, function (this: Date, locales?: string, options?: object) {
    return Number.isNaN(this.getTime()) ? "Invalid Date" : new DateTimeFormat(locales, options, fields).format(this);
  });
}

for (const { prototype } of [Number, BigInt]) {
  define(prototype, "toLocaleString", function (this: number | bigint, locales?: string, options?: object) {
    return new NumberFormat(locales, options).format(this.valueOf());
  });
}

const collator = new text.Collator();
define(String.prototype, "localeCompare", function (this: string, other: unknown, locales?: string, options?: object) {
  return (options ? new text.Collator(locales, options) : collator).compare(this, other);
});
