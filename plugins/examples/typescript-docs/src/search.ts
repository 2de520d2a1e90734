// A small full-text index, in which a word counts for more the fewer pages have it.

export interface Page {
  uri: string;
  text: string;
}

export interface Hit {
  /** The resource to read for the whole page. */
  uri: string;
  title: string;
  /** The paragraph that has the most of the words. */
  excerpt: string;
}

export function titleOf(text: string): string {
  return /^# (.+)/m.exec(text)?.[1] ?? "Untitled";
}

function words(text: string): string[] {
  return text.toLowerCase().match(/[^\s!-/:-@[-`{-~]+/g) ?? [];
}

export class Index {
  readonly #size: number;
  /** For each word, how often each page has it. */
  readonly #counts = new Map<string, Map<Page, number>>();

  constructor(pages: Page[]) {
    this.#size = pages.length;
    for (const page of pages) {
      for (const word of words(page.text)) {
        const counts = this.#counts.get(word) ?? new Map<Page, number>();
        this.#counts.set(word, counts.set(page, (counts.get(page) ?? 0) + 1));
      }
    }
  }

  search(query: string, limit: number): Hit[] {
    const wanted = new Set(words(query));
    const scores = new Map<Page, number>();
    for (const word of wanted) {
      const counts = this.#counts.get(word) ?? new Map<Page, number>();
      const rarity = Math.log(1 + this.#size / counts.size);
      for (const [page, count] of counts) scores.set(page, (scores.get(page) ?? 0) + rarity * (1 + Math.log(count)));
    }
    const best = [...scores].sort(([, a], [, b]) => b - a).slice(0, limit);
    return best.map(([{ uri, text }]) => ({ uri, title: titleOf(text), excerpt: excerpt(text, wanted) }));
  }
}

function excerpt(text: string, wanted: Set<string>): string {
  const matches = (paragraph: string): number => new Set(words(paragraph).filter((word) => wanted.has(word))).size;
  const paragraphs = text.split(/\n\s*\n/).filter((paragraph) => !paragraph.startsWith("# "));
  return paragraphs.sort((a, b) => matches(b) - matches(a))[0]?.trim() ?? "";
}
