// The forms that a project can have, and the errors for those that cannot be built.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";

import { type Rig, textOf } from "./support/rig.ts";

/** A server without an SDK, whose one tool returns what the function `answer` does. */
const SERVE = `
import { createInterface } from "node:readline";
export function serve(answer) {
  createInterface({ input: process.stdin }).on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    const results = {
      initialize: () => ({ ...params, capabilities: { tools: {} }, serverInfo: params.clientInfo }),
      "tools/list": () => ({ tools: [{ name: "answer", inputSchema: { type: "object" } }] }),
      "tools/call": async () => ({ content: [{ type: "text", text: JSON.stringify(await answer()) }] }),
    };
    const result = (await results[method]?.()) ?? {};
    if (id !== undefined) console.log(JSON.stringify({ id, jsonrpc: "2.0", result }));
  });
}`;

const MAIN = `\ufeff#!/usr/bin/env node
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { getHeapSnapshot } from "node:v8";
import { level, first } from "settings";
import { open } from "database";
import words from "words";
import { serve } from "./serve.js";

const load = createRequire(import.meta.url);
const attempt = (work: () => unknown) => { try { return work(); } catch (error) { return error.message; } };
const tools = [];
for (const file of readdirSync(new URL("tools", import.meta.url))) {
  const url = new URL("tools/" + file, import.meta.url).href;
  tools.push((await import(url)).default);
}
if (realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  serve(() => ({
    level, first, tools, words, late: load("late"), found: existsSync(load.resolve("data/list.txt")),
    native: attempt(() => open("x")),
    snapshot: typeof getHeapSnapshot === "function" ? getHeapSnapshot() : "done without",
    kept: [".env", "server.key", "token.json", "README.md"].filter((name) => existsSync(name)),
  }));
}`.replaceAll("\n", "\r\n");

export function projects(rig: Rig): void {
  it("builds a project with awkward habits", async () => {
    const folder = rig.project({
      "package.json": { name: "habits", type: "module", bin: { a: "out/main.js", b: "out/other.js" } },
      "tsconfig.json": '{ // with a comment\n "compilerOptions": { "outDir": "./out", "rootDir": "code" } }',
      "out/main.js": 'throw new Error("this is stale");',
      "code/main.ts": MAIN,
      "code/serve.js": SERVE,
      "code/tools/one.js": "export default 1;",
      "code/tools/two.js": 'import compiled from "compiled"; export default compiled.default + 1;',
      ".env": "PASSWORD=private",
      "server.key": "private",
      "token.json": "private",
      ".gitignore": "token.json\nout\nnode_modules",
      "README.md": "public",
      "node_modules/data/list.txt": "",
      "node_modules/settings/index.js": 'export { level } from "./level.js"; export const first = ++globalThis.loads;',
      "node_modules/settings/level.js": 'globalThis.loads ??= 0; export const level = process.env["LE" + "VEL"];',
      "node_modules/words/index.js": 'module.exports = require("fs").readFileSync(__dirname + "/words.txt", "utf8");',
      "node_modules/words/words.txt": "a package's own file",
      "node_modules/words/package.json": {},
      "node_modules/late/package.json": {},
      "node_modules/compiled/package.json": {},
      "node_modules/compiled/index.js": "exports.__esModule = true; exports.default = 1;",
      "node_modules/late/index.js": 'module.exports = "required by hand";',
      "node_modules/database/package.json": { name: "database", gypfile: true },
      "node_modules/database/index.js": 'module.exports = require("./build/database.node");',
    });
    execFileSync("git", ["init", "--quiet"], { cwd: folder });
    utimesSync(join(folder, "out/main.js"), 0, 0);
    await assert.rejects(rig.build("habits", [folder]), /Choose a bin with --entry: a, b/);
    await assert.rejects(rig.build("habits", [folder, "--entry", "c"]), /--entry c is neither.*candidates: a, b/);
    await assert.rejects(rig.build("habits", [folder, "--entry", "b"]), /--entry b/);

    const report = await rig.build("habits", [folder, "--entry", "a"]);
    assert.match(report, /Native modules.*\n {2}database\n/);
    assert.match(report, /its packages read:\n {2}LEVEL\n/);
    await rig.push("habits", "habits", { LEVEL: "high" });
    const client = await rig.connect("habits");
    assert.deepEqual(JSON.parse(textOf(await client.callTool({ name: "answer" }))), {
      level: "high",
      first: 1,
      tools: [1, 2],
      words: "a package's own file",
      late: "required by hand",
      found: true,
      native: "The native module database is not available in a berth plugin",
      snapshot: "done without",
      kept: ["README.md"],
    });
  });

  it("builds a small server, whose bundle begins with its async functions' helper", async () => {
    const main = `${SERVE}\nasync function main() { await null; serve(() => "small"); }\nmain();`;
    await rig.build("small", [rig.project({ "package.json": { type: "module" }, "index.js": main })]);
    await rig.push("small", "small");
    const client = await rig.connect("small");
    assert.equal(textOf(await client.callTool({ name: "answer" })), '"small"');
  });

  it("says why a program is not a server", async () => {
    const program = `
      if (process.env.FAULT === "throw") throw new RangeError("no database is set");
      if (process.env.FAULT === "reject") Promise.reject(new Error("no login"));
      if (process.env.FAULT === "web") require("http").createServer((_, out) => out.writeHead(404).end()).listen(80);
      setInterval(() => {}, 10).unref();
      console.log("usage: tool serve");`;
    await rig.build("faulty", [rig.project({ "package.json": {}, "index.js": program })]);
    const messages = {
      throw: /the server threw RangeError: no database is set/,
      reject: /the server threw Error: no login/,
      web: /not for Streamable HTTP at \/mcp/,
      end: /ended without reading its standard input or listening for HTTP\s+usage: tool serve/,
    };
    for (const [FAULT, message] of Object.entries(messages)) {
      await assert.rejects(rig.push("faulty", "faulty", { FAULT }), message);
    }
  });

  it("serves a project with berth dev, and builds it again when it changes", { timeout: 600_000 }, async () => {
    const main = (n: string): string => `import { serve } from "./serve.js"; serve(() => [${n}, process.argv[2]]);`;
    const folder = rig.project({ "package.json": { type: "module" }, "serve.js": SERVE, "index.js": main("1") });
    const answers = [];
    for await (const client of rig.dev([folder, "--arg", "--flag"])) {
      answers.push(textOf(await client.callTool({ name: "answer", arguments: {} })));
      if (answers.length === 2) break;
      writeFileSync(join(folder, "index.js"), main("2"));
    }
    assert.deepEqual(answers, ['[1,"--flag"]', '[2,"--flag"]']);
  });

  it("names the cause when a project cannot be built", async () => {
    const cases: [Record<string, string | object>, RegExp][] = [
      [{ "package.json": "{,}" }, /package\.json: .*JSON/],
      [{ "package.json": {} }, /No server was found/],
      [{ "package.json": {}, "index.js": "", "src/server.ts": "" }, /--entry: index\.js, src\/server\.ts/],
      [{ "package.json": {}, "index.js": "\nlet a = ;" }, /index\.js:2: Unexpected ";"/],
      [{ "package.json": {}, "index.js": 'import "absent";' }, /index\.js:1: Could not resolve "absent"/],
    ];
    for (const [files, message] of cases) await assert.rejects(rig.build("none", [rig.project(files)]), message);
  });
}
