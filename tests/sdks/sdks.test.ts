// In each language: an author's first minutes, then one list of behaviours against that SDK's fixture.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";

import { budgets } from "./behaviours/budgets.ts";
import { catalog } from "./behaviours/catalog.ts";
import { host } from "./behaviours/host.ts";
import { steps } from "./behaviours/steps.ts";
import { Subject } from "./behaviours/subject.ts";
import { tools } from "./behaviours/tools.ts";
import { connect, textOf } from "./support/clients.ts";
import { Daemon } from "./support/daemon.ts";
import { LANGUAGES } from "./support/languages.ts";

const daemon = new Daemon();
before(() => daemon.start());
after(() => daemon.stop());

for (const language of LANGUAGES) {
  describe(language, () => {
    const name = `hello-${language}`;
    const project = join(daemon.folder, name);

    it("goes from new to a call by the official client", async (t) => {
      await daemon.cli(daemon.folder, "new", "--lang", language, name);
      await daemon.cli(project, "build");
      await daemon.cli(project, "push", `acme/${name}`, "plugin.wasm");
      const client = await connect(daemon, name);
      t.after(() => client.close());
      const [greet] = (await client.listTools()).tools;
      assert.equal(greet?.description, "Greets someone by name.");
      assert.equal(textOf(await client.callTool({ name: "greet", arguments: { name: "Ada" } })), "Hello, Ada!");
    });

    describe("the fixture", () => {
      const subject = new Subject(daemon, language);
      let newModules = NaN;
      before(async () => {
        const compiled = await daemon.compiledModules();
        for (const folder of [language, "skill"]) {
          cpSync(join(import.meta.dirname, "fixtures", folder), join(project, "src"), { recursive: true });
        }
        await daemon.cli(project, "build");
        await daemon.cli(project, "push", `acme/${language}`, "plugin.wasm", "--name", "fixture");
        newModules = (await daemon.compiledModules()) - compiled;
        await subject.connect();
      });
      after(() => subject.client.close());

      for (const behaviours of [tools, catalog, steps, host, budgets]) behaviours(subject);

      it("shares the first plugin's interpreter, if it has one", () => {
        assert.equal(newModules, language === "rust" ? 1 : 0);
      });

      if (language !== "typescript") return;
      // Only here can a step leave work running, and with it its context.
      it("keeps a context from reaching into a later call", async () => {
        assert.equal(textOf(await subject.call("stale_context")), "key");
        assert.match(textOf(await subject.call("stale_context")) ?? "", /is over/);
      });
    });
  });
}
