// In each language: an author's first minutes, then one list of behaviours against that SDK's fixture.

import assert from "node:assert/strict";
import { appendFileSync, cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";

import { budgets } from "./behaviours/budgets.ts";
import { catalog } from "./behaviours/catalog.ts";
import { credentials } from "./behaviours/credentials.ts";
import { host } from "./behaviours/host.ts";
import { http } from "./behaviours/http.ts";
import { records } from "./behaviours/records.ts";
import { runtime } from "./behaviours/runtime.ts";
import { steps } from "./behaviours/steps.ts";
import { Subject } from "./behaviours/subject.ts";
import { tools } from "./behaviours/tools.ts";
import { libraries } from "./behaviours/typescript.ts";
import { connect, textOf } from "./support/clients.ts";
import { Daemon } from "./support/daemon.ts";
import { LANGUAGES, runUnitTests } from "./support/languages.ts";
import { run } from "./support/run.ts";
import packages from "./package.json" with { type: "json" };

const daemon = new Daemon();
before(() => daemon.start());
after(() => daemon.stop());

function copyFixtures(project: string, ...folders: string[]): void {
  for (const folder of folders) {
    cpSync(join(import.meta.dirname, "fixtures", folder), join(project, "src"), { recursive: true });
  }
}

function mountData(project: string): void {
  cpSync(join(import.meta.dirname, "fixtures/data"), join(project, "data"), { recursive: true });
  const file = join(project, "berth-plugin.toml");
  // Where a template has the table already, it is the last.
  const table = /^\[files\]/m.test(readFileSync(file, "utf8")) ? "" : "\n[files]\n";
  appendFileSync(file, `${table}"/data" = "data"\n`);
}

for (const language of LANGUAGES) {
  describe(language, () => {
    const name = `hello-${language}`;
    const project = join(daemon.folder, name);

    it("goes from new to a call by the official client", async (t) => {
      await daemon.cli(daemon.folder, "new", "--lang", language, name);
      mountData(project);
      await daemon.cli(project, "build");
      await daemon.cli(project, "push", `acme/${name}`, "plugin.wasm");
      const client = await connect(daemon, name);
      t.after(() => client.close());
      const [greet] = (await client.listTools()).tools;
      assert.equal(greet?.description, "Greets someone by name.");
      assert.equal(textOf(await client.callTool({ name: "greet", arguments: { name: "Ada" } })), "Hello, Ada!");
    });

    it("passes the template's unit test", () => runUnitTests(language, project));

    describe("the fixture", () => {
      const subject = new Subject(daemon, language);
      let newModules = NaN;
      before(async () => {
        const compiled = await daemon.compiledModules();
        copyFixtures(project, language, "skill");
        await daemon.cli(project, "build");
        await daemon.cli(project, "push", `acme/${language}`, "plugin.wasm", "--name", "fixture");
        newModules = (await daemon.compiledModules()) - compiled;
        await subject.connect();
      });
      after(() => subject.client.close());

      const all = [tools, catalog, steps, host, http, records, credentials, runtime, budgets];
      for (const behaviours of all) behaviours(subject);

      it("shares the first plugin's interpreter, if it has one", () => {
        // Rust's code is a module, and so is the mount of Python's source files.
        assert.equal(newModules, language === "typescript" ? 0 : 1);
      });

      if (language !== "typescript") return;
      // Only here can a step leave work running, and with it its context.
      it("keeps a context from reaching into a later call", async () => {
        assert.equal(textOf(await subject.call("stale_context")), "key");
        assert.match(textOf(await subject.call("stale_context")) ?? "", /is over/);
      });
    });

    if (language !== "typescript") return;
    describe("with libraries", () => {
      const subject = new Subject(daemon, "libraries");
      before(async () => {
        const { axios, zod } = packages.devDependencies;
        await run(project, "npm", "install", "--no-audit", "--no-fund", `axios@${axios}`, `zod@${zod}`);
        for (const folder of ["src", "test"]) rmSync(join(project, folder), { recursive: true });
        copyFixtures(project, "typescript-libraries");
        await daemon.cli(project, "build");
        await daemon.cli(project, "push", "acme/libraries", "plugin.wasm", "--name", "fixture");
        await subject.connect();
      });
      after(() => subject.client.close());

      libraries(subject);
      it("passes unit tests that use all of the test host", () => runUnitTests(language, project));
    });
  });
}
