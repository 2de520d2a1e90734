// What a source file uses, as far as its text shows.

const NAME = "[A-Za-z_$][\\w$]*";
const VARIABLE = "[A-Za-z_]\\w*";

function captured(text: string, pattern: string): string[] {
  return [...text.matchAll(new RegExp(pattern, "g"))].map((match) => match[1] ?? "");
}

/** The names on the left in `{ a, b: c, d as e, f = 1 }`. */
function membersIn(list: string): string[] {
  return captured(list, `(?:^|,)\\s*(${NAME})`);
}

export function variablesIn(text: string): string[] {
  if (!/\benv\b/.test(text)) return [];
  const access = (object: string, name: string): string[] =>
    captured(
      text,
      `\\b${object}(?:\\??\\.|(?:\\?\\.)?\\[["'\`])(${name})\\b(?![($]|["'\`]\\s*\\+|["'\`]?\\]?\\s*=[^=])`,
    );
  return [
    ...access("process\\.env", VARIABLE),
    // The environment is often passed around under this name.
    ...access("env", "[A-Z][A-Z\\d_]+"),
    ...captured(text, "\\{([^{}]{1,2000})\\}\\s*=\\s*process\\.env\\b(?![.[])").flatMap(membersIn),
    // A helper such as `requireEnv("TOKEN")`.
    ...captured(text, "(?:\\benv|Env|ENV)\\w{0,20}\\(\\s*[\"']([A-Z][A-Z\\d_]+)[\"']"),
  ];
}

/** A file that looks variables up by computed names, or hands them all to a schema, has their names somewhere. */
export function likelyVariablesIn(text: string): string[] {
  const name = "[A-Z][A-Z\\d]*_[A-Z\\d_]+";
  const quoted = /\bprocess\.env\[[\w$]/.test(text) ? captured(text, `[(,:=[]\\s*["'](${name})["']`) : [];
  const keys = /[(:]\s*process\.env\s*[,)}]/.test(text) ? captured(text, `[{,]\\s*(${name})\\s*:\\s*\\w+[.(]`) : [];
  return [...quoted, ...keys];
}

/** The members of one of Node's modules that a file takes, by a pattern for how the file writes each. */
export function membersUsed(text: string, module: string): Map<string, string> {
  const members = new Map<string, string>();
  const addMembersOf = (object: string): void => {
    for (const name of captured(text, `${object}\\??\\.(${NAME})`)) members.set(`${object}\\??\\.${name}`, name);
  };
  if (module === "process" && text.includes("process")) addMembersOf("\\bprocess\\)?");
  if (!text.includes(`${module}"`) && !text.includes(`${module}'`)) return members;
  const quoted = `["'](?:node:)?${module}["']`;
  addMembersOf(`\\(${quoted}\\)`);
  for (const { index } of text.matchAll(new RegExp(quoted, "g"))) {
    const before = text.slice(Math.max(0, index - 500), index);
    // In a bundle, `require` may have any name, and may be wrapped.
    const taken = `\\s*(?:from\\s*|=\\s*(?:await\\s+)?(?:[\\w$.]+\\(){1,2})$`;
    for (const name of captured(before, `\\{([^{}]*)\\}${taken}`).flatMap(membersIn)) {
      members.set(`(?<![\\w$.])${name}`, name);
    }
    for (const local of captured(before, `(${NAME})(?:\\s*,\\s*\\{[^{}]*\\})?${taken}`)) {
      addMembersOf(`(?<![\\w$.])${local.replaceAll("$", "\\$")}(?:\\.default)?`);
    }
  }
  return members;
}

/** Whether a file looks if a function exists, which means that it can do without. */
export function testsFor(text: string, member: string): boolean {
  const tests = [
    `typeof \\(?(?:globalThis\\.)?${member}\\b(?![.(])`,
    `(?:if ?\\(|!|isFunction\\()${member}\\s*[)&|]`,
    `(?<!instanceof )${member}\\s*(?:\\?\\.\\(|\\?[\\s?]|&&|\\|\\|)`,
  ];
  return new RegExp(tests.join("|")).test(text);
}

/** Where a server may take Streamable HTTP: the usual path, those that its own files name, and the root. */
export function httpPathsIn(texts: string[]): string[] {
  const named = texts.flatMap((text) => captured(text, "[\"'`](/[\\w/.-]*)[\"'`]"));
  const routes = texts.flatMap((text) =>
    captured(text, "(?:\\.(?:post|all|use|route)\\(|endpoint:)\\s*[\"'`](/[\\w/.-]*)[\"'`]"),
  );
  const likely = named.filter((path) => /\/(mcp|stream)\/?$/.test(path));
  const prefixed = routes.map((route) => `${route.replace(/\/$/, "")}/mcp`);
  return [
    ...new Set(["/mcp", ...likely, "/", ...prefixed, ...routes.filter((route) => /mcp|rpc|message/.test(route))]),
  ];
}
