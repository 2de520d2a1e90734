// Makes stack traces name the author's files and lines, not the bundle's.

/** What the build keeps of the bundle's source map. */
export interface Origins {
  files: string[];
  /** For each line of the bundle, a line of `column,file,line` entries, separated by spaces. */
  lines: string;
}

const BUNDLE_POSITION = /[^\s@(]*\bplugin\.js:(\d+):(\d+)/g;
/** The frames of the generated bindings and of this folder. */
const OUTER_FRAME = /^.*@.*\b(initializer|runtime|entry)\.js:\d+:\d+\n?/gm;
/** The function around the whole bundle, with which the name of every function in it starts. */
const WRAPPER = /^(async\*)?default\b(\/<)*\/?/gm;

export function mapStacks({ files, lines }: Origins): void {
  let table: string[] | undefined;
  const origin = (position: string, line: string, column: string): string => {
    const entries = (table ??= lines.split("\n"))[Number(line) - 1];
    if (!entries) return position;
    const parsed = entries.split(" ").map((entry) => entry.split(",").map(Number));
    const [, file = 0, originalLine] = parsed.findLast(([start = 0]) => start < Number(column)) ?? parsed[0] ?? [];
    return `${files[file]}:${originalLine}`;
  };
  const mapped = (stack: unknown): unknown => {
    if (typeof stack !== "string") return stack;
    return stack.replace(OUTER_FRAME, "").replace(WRAPPER, "$1").replace(BUNDLE_POSITION, origin);
  };

  const engine = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
  Object.defineProperty(Error.prototype, "stack", {
    ...engine,
    get(this: Error) {
      return mapped(engine?.get?.call(this));
    },
  });

  // This one stores the text on its target, where it hides the getter above.
  const capture = Error.captureStackTrace.bind(Error);
  Error.captureStackTrace = (target, caller) => {
    capture(target, caller);
    const { stack } = target as Error;
    const set = (value: unknown): void => void Object.defineProperty(target, "stack", { value, writable: true });
    Object.defineProperty(target, "stack", { get: () => mapped(stack), set, configurable: true });
  };

  // The engine's console reads an error's stack without the getter.
  for (const level of ["debug", "log", "info", "warn", "error"] as const) {
    const write = console[level].bind(console);
    console[level] = (...values: unknown[]) => write(...values.map((it) => (it instanceof Error ? explain(it) : it)));
  }
}

function explain(error: Error, depth = 0): string {
  const text = `${String(error)}\n${error.stack ?? ""}`.trimEnd();
  return error.cause instanceof Error && depth < 8 ? `${text}\ncaused by ${explain(error.cause, depth + 1)}` : text;
}
