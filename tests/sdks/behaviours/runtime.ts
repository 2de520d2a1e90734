// What ordinary programs expect: an environment, files and a scratch folder.

import assert from "node:assert/strict";
import { it } from "node:test";

import type { Subject } from "./subject.ts";

export function runtime(s: Subject): void {
  it("has its config and granted secrets as its environment, as they are now", async () => {
    await s.daemon.admin("PUT", "/secrets/API_TOKEN", { value: "first" });
    await s.daemon.admin("PUT", "/secrets/OTHER_TOKEN", { value: "not for this plugin" });
    await s.configure({ config: { COLOUR: "grün" }, secrets: ["API_TOKEN"] });
    const values = async (): Promise<string[]> => {
      const names = ["COLOUR", "API_TOKEN", "OTHER_TOKEN", "BERTH_ADMIN_TOKEN"];
      return Promise.all(names.map((name) => s.text("variable", { name })));
    };
    assert.deepEqual(await values(), ["grün", "first", "unset", "unset"]);
    await s.daemon.admin("PUT", "/secrets/API_TOKEN", { value: "second" });
    assert.deepEqual(await values(), ["grün", "second", "unset", "unset"]);
    await s.configure({});
    assert.deepEqual(await values(), ["unset", "unset", "unset", "unset"]);
  });

  it("reads the files of its build", async () => {
    assert.equal(await s.text("read_file", { path: "/data/greeting.txt" }), "Grüße\n");
    assert.equal(await s.text("read_file", { path: "/data/more/inner.txt" }), "inner\n");
    assert.equal(await s.text("list_folder", { path: "/data" }), "greeting.txt,more");
    assert.match(await s.error("read_file", { path: "/data/missing.txt" }), /no such file/i);
  });

  it("writes to /tmp, hundreds of times, and nowhere else", async () => {
    for (let call = 0; call < 200; call += 1) {
      const text = `é ${call}`.repeat(200 - call);
      assert.equal(await s.text("write_file", { path: "/tmp/scratch.txt", text }), text);
    }
    for (const path of ["/data/greeting.txt", "/elsewhere.txt"]) {
      assert.match(await s.error("write_file", { path, text: "x" }), /read-only/i);
    }
  });

  it("takes 1.0 and 1e3 for integers, at any depth", async () => {
    const result = await s.wire.callWithJson("integers", '{"steps": 1.0, "nested": {"sizes": [1e3, 2.0]}}');
    assert.deepEqual(result.content, [{ type: "text", text: "1 1000,2" }]);
  });

  it("gets the variables of every operator in a URI template", async () => {
    const all = { format: "png", x: "1", y: "2", tag: ["a", "b c"], page: "3", part: "top/left" };
    const cases: Record<string, object> = {
      "code://web/files": { project: "web" },
      "code://web/files/src/a%20b%2Fc.ts": { project: "web", path: ["src", "a b/c.ts"] },
      "map://area": {},
      "map://area.png;x=1;y=2?tag=a&tag=b%20c&page=3#top/left": all,
      "map://area;y=2?page=3": { y: "2", page: "3" },
      "wiki://über/1,2/3": { a: "1", b: "2", c: "3" },
      "wiki://%C3%BCber/%C3%A9": { a: "é" },
    };
    for (const [uri, variables] of Object.entries(cases)) {
      assert.deepEqual(JSON.parse((await s.read(uri)) as string), variables, uri);
    }
    await assert.rejects(s.read("code://web/filesystem"), { code: -32602 });
  });
}
