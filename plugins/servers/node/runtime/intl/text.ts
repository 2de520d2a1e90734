// Intl's classes for text, in English.

import { NumberFormat } from "./numbers.ts";

const ENGLISH = { locale: "en-US" };
/** What is not a letter or a digit comes before those, in this order. */
const PUNCTUATION = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

function compareCodes(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export class Collator {
  readonly #options: Intl.CollatorOptions;

  constructor(_locales?: unknown, options: Intl.CollatorOptions = {}) {
    this.#options = options;
  }

  resolvedOptions(): object {
    return { ...ENGLISH, ...this.#options };
  }

  /** Letters count first, then accents, and then case, with lower case first. */
  compare = (first: unknown, second: unknown): number => {
    const a = String(first).normalize("NFD");
    const b = String(second).normalize("NFD");
    const { sensitivity = "variant" } = this.#options;
    const byLetters = compareCodes(this.#letters(a), this.#letters(b));
    if (byLetters !== 0 || sensitivity === "base") return byLetters;
    const byAccents = sensitivity === "case" ? 0 : compareCodes(a.toLowerCase(), b.toLowerCase());
    return byAccents !== 0 || sensitivity === "accent" ? byAccents : compareCodes(b, a);
  };

  #letters(text: string): string {
    const rank = (mark: string): string => String.fromCharCode(PUNCTUATION.indexOf(mark) + 1);
    const plain = text
      .toLowerCase()
      .replace(/\p{M}/gu, "")
      .replace(/[^a-z\d\x80-\uffff]/g, rank);
    return this.#options.numeric ? plain.replace(/\d+/g, (digits) => digits.padStart(24, "0")) : plain;
  }
}

const EXTENDER = "[\\p{M}\\p{Emoji_Modifier}\\u{e0020}-\\u{e007f}]";
const SEGMENTS = {
  grapheme: `\\r\\n|\\p{RI}{2}|.(?:${EXTENDER}|\\u200d\\p{Extended_Pictographic}?)*`,
  word: "[\\p{L}\\p{N}\\p{M}_]+(?:['’.][\\p{L}\\p{N}]+)*| +|.",
  sentence: ".+?(?:[.!?]+[\"')]*\\s+|\\n|$)",
};

export class Segmenter {
  readonly #granularity: keyof typeof SEGMENTS;
  readonly #pattern: RegExp;

  constructor(_locales?: unknown, { granularity = "grapheme" }: Intl.SegmenterOptions = {}) {
    this.#granularity = granularity;
    this.#pattern = new RegExp(SEGMENTS[granularity], "gsu");
  }

  segment(input: string): Intl.SegmentData[] & { containing(index: number): unknown } {
    const segments = [...input.matchAll(this.#pattern)].map(({ 0: segment, index }) => {
      const word = this.#granularity === "word" && { isWordLike: /[\p{L}\p{N}]/u.test(segment) };
      return { segment, index, input, ...word };
    });
    return Object.assign(segments, { containing: (at: number) => segments.findLast(({ index }) => index <= at) });
  }
}

export class ListFormat {
  readonly #word: string;

  constructor(_locales?: unknown, { type = "conjunction" }: Intl.ListFormatOptions = {}) {
    this.#word = { conjunction: "and", disjunction: "or", unit: "" }[type];
  }

  format(list: Iterable<string>): string {
    const items = [...list];
    if (items.length < 2 || !this.#word) return items.join(", ");
    return `${items.slice(0, -1).join(", ")}${items.length > 2 ? "," : ""} ${this.#word} ${items.at(-1)}`;
  }
}

export class PluralRules {
  readonly #isOrdinal: boolean;

  constructor(_locales?: unknown, { type }: Intl.PluralRulesOptions = {}) {
    this.#isOrdinal = type === "ordinal";
  }

  select(count: number): string {
    if (!this.#isOrdinal) return count === 1 ? "one" : "other";
    const isTeen = Math.trunc((count % 100) / 10) === 1;
    return (!isTeen && ["", "one", "two", "few"][count % 10]) || "other";
  }
}

export class RelativeTimeFormat {
  readonly #usesWords: boolean;

  constructor(_locales?: unknown, { numeric }: Intl.RelativeTimeFormatOptions = {}) {
    this.#usesWords = numeric === "auto";
  }

  format(count: number, units: string): string {
    const unit = units.replace(/s$/, "");
    const words = {
      second: ["", "now"],
      minute: ["", "this minute"],
      hour: ["", "this hour"],
      day: ["yesterday", "today", "tomorrow"],
    }[unit] ?? [`last ${unit}`, `this ${unit}`, `next ${unit}`];
    if (this.#usesWords && words[count + 1]) return words[count + 1]!;
    const amount = `${new NumberFormat().format(Math.abs(count))} ${unit}${Math.abs(count) === 1 ? "" : "s"}`;
    return count < 0 || Object.is(count, -0) ? `${amount} ago` : `in ${amount}`;
  }
}
