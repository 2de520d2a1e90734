// What only Python plugins have: its libraries, coroutines, threads and pydantic.

import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, it } from "node:test";
import { promisify } from "node:util";

import { Subject } from "./behaviours/subject.ts";
import { eventually, textOf } from "./support/clients.ts";
import { Daemon } from "./support/daemon.ts";
import { upstream } from "./support/python-upstream.ts";

const FIXTURE = join(import.meta.dirname, "fixtures/python-libraries");
/** Each library, and what it raises when it cannot connect. */
const LIBRARIES = {
  httpx: "ConnectError",
  httpx2: "ConnectError",
  requests: "ConnectionError",
  urllib: "URLError",
  aiohttp: "ClientConnectorError",
};
const ROUNDS = process.env.FULL ? 1000 : 100;
const noPydantic =
  spawnSync("rustup", ["target", "add", "wasm32-wasip2"]).status !== 0 && "Rust has no wasm32-wasip2 target";

const run = promisify(execFile);
const daemon = new Daemon();
const project = join(daemon.folder, "libraries");
const s = new Subject(daemon, "libraries");
const origin = await upstream();
let report = "";

/** Returns what the builder printed. Packages come from the test's own virtual environment. */
async function build(): Promise<string> {
  return (await run(process.env.BERTH ?? "berth", ["build"], { cwd: project })).stderr;
}

async function text(name: string, args: Record<string, unknown> = {}): Promise<string> {
  return textOf(await s.call(name, args)) ?? "";
}

before(async () => {
  await daemon.start();
  await daemon.cli(daemon.folder, "new", "--lang", "python", "libraries");
  cpSync(FIXTURE, join(project, "src"), { recursive: true });
  if (noPydantic) rmSync(join(project, "src/models.py"));
  report = await build();
  await daemon.cli(project, "push", "acme/libraries", "plugin.wasm", "--name", "fixture");
  await s.configure({ allowed_hosts: [origin], config: { COLOUR: "teal" } });
  await s.connect();
});
after(async () => {
  await daemon.stop();
  await s.client.close();
});

it("has its environment at run time, and warns of a read at build time", async () => {
  assert.deepEqual((await s.call("environment")).structuredContent, {
    HOME: "/tmp",
    TMPDIR: "/tmp",
    COLOUR: "teal",
    SET_BY_THE_PLUGIN: "kept",
    "too early": "unset",
  });
  const warning = /app\.py:\d+ reads COLOUR, but top-level code runs during the build/;
  assert.match(report, warning);
  assert.doesNotMatch(report, /SET_BY_THE_PLUGIN/);
  await eventually("the warning in the log", async () => warning.test(await s.logs()));
});

it("gives what the same code gives outside a plugin", async (t) => {
  const { stdout } = await run("python3", ["-B", join(FIXTURE, "cases.py"), origin], {
    env: { ...process.env, no_proxy: "*" },
  });
  const cases = Object.entries(JSON.parse(stdout) as object);
  assert.ok(cases.length > 20);
  for (const [name, expected] of cases) {
    await t.test(name, async () => {
      // The second call finds what the first has left in the instance.
      for (let round = 0; round < 2; round += 1) {
        const result = await s.call("case", { name, origin });
        assert.ok(!result.isError, result.isError ? await s.logs() : undefined);
        assert.deepEqual(JSON.parse(textOf(result) ?? ""), expected);
      }
    });
  }
});

it("passes a denial on in each library's own exception", async () => {
  const other = await upstream();
  for (const [library, exception] of Object.entries(LIBRARIES)) {
    for (const url of [other, other.replace("http:", "https:")]) {
      assert.match(await text("get", { library, url }), new RegExp(`^${exception}: .*allowed_hosts`));
    }
  }
});

it("makes hundreds of requests with each library", async () => {
  for (let round = 0; round < ROUNDS; round += 1) {
    for (const library of Object.keys(LIBRARIES)) {
      assert.equal(await text("get", { library, url: `${origin}/short` }), "short");
    }
  }
});

it("runs more requests at once than the host does, with a client that outlives the call", async () => {
  for (let round = 0; round < 3; round += 1) {
    assert.equal(await text("gather", { url: `${origin}/gzip`, times: 100 }), '{"result":100}');
  }
});

it("cancels the tasks that a call leaves running", async () => {
  await s.call("leave_running");
  assert.equal(await text("leave_running"), '{"result":[true,false]}');
});

it("draws other random numbers in another instance", async () => {
  const drawn = [];
  for (const server of ["one", "two"]) {
    await daemon.cli(project, "push", `acme/${server}`, "plugin.wasm", "--name", "fixture");
    const { structuredContent } = await new Subject(daemon, server).wire.request("tools/call", { name: "draw" });
    drawn.push(...(structuredContent as { result: string[] }).result);
  }
  assert.equal(new Set(drawn).size, 4);
});

it("makes the build's objects immortal, but for those whose end is watched, and collects a call's", async () => {
  const { structuredContent } = await s.call("observe_lifetimes");
  assert.deepEqual(structuredContent, { result: ["weakly held", "finalized", "collected", "immortal"] });
});

it("replaces half a surrogate pair wherever it is passed", async () => {
  assert.equal(await text("cut", { fail: false }), "ok \ufffd");
  await assert.rejects(s.call("cut", { fail: true }), { code: 4000, message: /ok \ufffd/ });
});

it("says plainly what cannot work", async () => {
  for (const [what, reason] of Object.entries({
    socket: /cannot open sockets/,
    process: /cannot start processes/,
    wait: /would wait for ever/,
    await: /would wait for ever/,
    exit: /SystemExit: 3/,
  })) {
    assert.match(await text("attempt", { what }), reason);
  }
});

it("logs a traceback with the author's source", async () => {
  assert.match(await text("attempt", { what: "bug" }), /^JSONDecodeError/);
  const frame = /app\.py", line \d+, in attempt\n.*json\.loads\("a bug"\)/;
  await eventually("the traceback", async () => frame.test(await s.logs()));
});

it("takes and returns pydantic models", { skip: noPydantic }, async () => {
  const order = { link: "https://example.com", price: "0.10", day: "2026-01-02" };
  for (let round = 0; round < ROUNDS; round += 1) {
    const { structuredContent } = await s.call("double", { order });
    assert.deepEqual(structuredContent, { link: "https://example.com/", price: "0.20", day: "2026-01-02", count: 1 });
  }
  assert.match(await text("double", { order: { ...order, link: "nowhere" } }), /order: link: .*valid URL/);
  assert.match(await text("double", { order, times: 3 }), /times/);
});

it("asks with a pydantic form from a coroutine", { skip: noPydantic }, async () => {
  s.client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ada", size: "l" } }));
  assert.equal(await text("interview"), "Form(name='Ada', size='l')");
});

it("fails a build whose top-level code needs the host, and says why", async () => {
  for (const [code, reason] of Object.entries({
    "import os; os.environ['TOKEN']": /TOKEN is not set: top-level code runs during the build/,
    "import berth_sdk; berth_sdk.secret('TOKEN')": /secret works only inside a handler/,
    [`import urllib.request; urllib.request.urlopen('${origin}')`]: /no network during the build/,
  }).slice(0, process.env.FULL ? undefined : 1)) {
    rmSync(join(project, "src/models.py"), { force: true });
    writeFileSync(join(project, "src/app.py"), code);
    await assert.rejects(build(), reason);
  }
});
