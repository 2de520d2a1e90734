import assert from "node:assert/strict";
import { it } from "node:test";

import { textOf } from "../support/clients.ts";
import type { Subject } from "./subject.ts";

const form = { action: "accept", content: { name: "Ada", agree: true } } as const;
const reply = { role: "assistant", model: "m", content: { type: "text", text: "hi" } } as const;
const roots = { roots: [{ uri: "file:///project" }] };
const INTERVIEWED = "Ada true hi file:///project";

export function steps(s: Subject): void {
  it("asks the official client for a form, a sample and roots", async () => {
    s.client.setRequestHandler("elicitation/create", () => form);
    s.client.setRequestHandler("sampling/createMessage", () => reply);
    s.client.setRequestHandler("roots/list", () => roots);
    assert.equal(textOf(await s.call("interview")), INTERVIEWED);
  });

  it("derives a form, gathers questions, and keeps the first answer to each", async () => {
    const first = await s.wire.request("tools/call", { name: "interview" });
    const properties = { name: { type: "string", description: "Your name." }, agree: { type: "boolean" } };
    const requestedSchema = { type: "object", properties, required: ["name", "agree"] };
    assert.deepEqual(first.inputRequests, {
      form: { method: "elicitation/create", params: { message: "Who are you?", requestedSchema } },
    });
    const second = await s.wire.answer("interview", first, { form });
    assert.deepEqual(Object.keys(second.inputRequests ?? {}).sort(), ["reply", "roots"]);
    assert.deepEqual(second.inputRequests?.reply?.params, {
      messages: [{ role: "user", content: { type: "text", text: "Say hi" } }],
      maxTokens: 10,
    });
    const third = await s.wire.answer("interview", second, { reply, form: { action: "decline" } });
    assert.deepEqual(Object.keys(third.inputRequests ?? {}), ["roots"]);
    assert.equal(textOf(await s.wire.answer("interview", third, { roots })), INTERVIEWED);
  });

  it("reports a declined form, and refuses an answer that does not fit", async () => {
    const asked = await s.wire.request("tools/call", { name: "interview" });
    assert.equal(textOf(await s.wire.answer("interview", asked, { form: { action: "decline" } })), "decline");
    for (const content of [{ name: "Ada" }, { name: "Ada", agree: "false" }]) {
      await assert.rejects(s.wire.answer("interview", asked, { form: { action: "accept", content } }), {
        code: -32602,
      });
    }
  });

  it("sends the user to a page, and asks again after forgetting the answer", async () => {
    const first = await s.wire.request("tools/call", { name: "visit" });
    assert.deepEqual(first.inputRequests?.page?.params, {
      mode: "url",
      message: "Sign in",
      url: "https://example.com/in",
    });
    const second = await s.wire.answer("visit", first, { page: { action: "cancel" } });
    assert.equal(second.inputRequests?.page?.params.message, "Please sign in");
    assert.equal(textOf(await s.wire.answer("visit", second, { page: { action: "accept" } })), "visited");
  });

  it("pauses with its state, as a task", async () => {
    const started = Date.now();
    const created = await s.wire.request("tools/call", { name: "count", arguments: { to: 3 } });
    assert.deepEqual([created.resultType, created.statusMessage], ["task", "at 1"]);
    const { result } = await s.wire.task(created, ({ status }) => status === "completed");
    assert.equal(textOf(result), "1,2,3 in a task");
    assert.ok(Date.now() - started >= 400, "both pauses took their time");
  });

  it("runs the steps inline, with progress, for a client without tasks", async () => {
    const reports: unknown[] = [];
    const result = await s.client.callTool(
      { name: "count", arguments: { to: 2 } },
      { onprogress: ({ progress, total, message }) => reports.push([progress, total, message]) },
    );
    assert.equal(textOf(result), "1,2 inline");
    assert.deepEqual(reports, [
      [1, 2, "counting"],
      [2, 2, "counting"],
    ]);
  });
}
