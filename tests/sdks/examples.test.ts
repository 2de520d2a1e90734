// Builds each example where it stands, and uses it as its README says.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, it } from "node:test";

import { textOf, Wire } from "./support/clients.ts";
import { Daemon } from "./support/daemon.ts";
import { LANGUAGES } from "./support/languages.ts";
import { upstream } from "./support/upstream.ts";

const daemon = new Daemon();
before(() => daemon.start());
after(() => daemon.stop());

async function host(example: string): Promise<Wire> {
  const folder = join(import.meta.dirname, "../../plugins/examples", example);
  await daemon.cli(folder, "build");
  await daemon.cli(folder, "push", `acme/${example}`, "plugin.wasm", "--name", "example");
  return new Wire(daemon, example);
}

it("python-approval goes on or back as the approver says", { skip: !LANGUAGES.includes("python") }, async () => {
  const wire = await host("python-approval");
  const published = async (): Promise<unknown> => {
    const { contents } = await wire.request("resources/read", { uri: "rollout://web" });
    return (JSON.parse(textOf({ content: contents }) ?? "") as { percent: number }).percent;
  };
  for (const [approve, percent] of [[true, 100] as const, [false, 0] as const]) {
    const release = { service: "web", version: "1.2" };
    const task = await wire.request("tools/call", { name: "roll_out", arguments: { ...release, soak_seconds: 0.05 } });
    const { inputRequests = {} } = await wire.task(task, ({ status }) => status === "input_required");
    assert.equal(await published(), 5);
    const answer = { action: "accept", content: { approve, note: "seen" } };
    const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, answer]));
    await wire.request("tasks/update", { taskId: task.taskId, inputResponses });
    const { result } = await wire.task(task, ({ status }) => status === "completed");
    assert.deepEqual(result?.structuredContent, { ...release, percent, note: "seen" });
    assert.equal(await published(), percent);
  }
});

it("typescript-docs finds a page that can be read", { skip: !LANGUAGES.includes("typescript") }, async () => {
  const wire = await host("typescript-docs");
  const found = await wire.request("tools/call", { name: "search_docs", arguments: { query: "restore a backup" } });
  const [best] = (found.structuredContent as { hits: { uri: string; excerpt: string }[] }).hits;
  assert.equal(best?.uri, "doc:///runbooks/database-restore.md");
  assert.match(best.excerpt, /^Restore a backup/);
  assert.match(JSON.stringify(await wire.request("resources/read", { uri: best.uri })), /# Restoring the database/);
  assert.match(JSON.stringify(await wire.request("resources/list")), /"title":"On call"/);
  assert.match(JSON.stringify(await wire.request("skills/list")), /handbook-answers/);
});

it("rust-issues calls an API with a token that it never holds", { skip: !LANGUAGES.includes("rust") }, async () => {
  const issue = { number: 1, title: "Leak", state: "open", html_url: "https://example.com/1", labels: [] };
  const origin = await upstream(({ url, headers }) => {
    if (headers.authorization !== "Bearer t0ken") return { status: 401, json: "who are you?" };
    if (url === "/repos/acme/web/issues/1") return { status: 200, json: { ...issue, body: "Drip." } };
    if (url !== "/repos/acme/web/issues?state=open&page=1") return { status: 404, json: "nothing here" };
    return { status: 200, headers: { link: '<x>; rel="next"' }, json: [issue, { ...issue, pull_request: {} }] };
  });
  const wire = await host("rust-issues");
  await daemon.admin("PUT", "/secrets/github-token", { value: "t0ken" });
  await daemon.admin("PUT", "/servers/rust-issues/plugins/example/settings", {
    config: { base_url: origin },
    allowed_hosts: [origin],
    secret_headers: [{ secret: "github-token", origin, header: "authorization", prefix: "Bearer " }],
  });
  const call = (name: string, number?: number): ReturnType<Wire["request"]> =>
    wire.request("tools/call", { name, arguments: { repository: "acme/web", number } });
  assert.deepEqual((await call("list_issues")).structuredContent, { issues: [issue], next_page: 2 });
  assert.deepEqual((await call("get_issue", 1)).structuredContent, { ...issue, body: "Drip." });
  assert.match(textOf(await call("get_issue", 2)) ?? "", /^HTTP 404/);
});
