// A remote server's questions, and the caller's answers.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import { CLIENTS } from "../support/clients.js";
import { Daemon } from "../support/daemon.js";
import { Postgres } from "../support/postgres.js";
import { eventually } from "../support/programs.js";
import { accept, answering, assertFailed, CAN_ANSWER, FORM, Front, LOOPBACK, textOf } from "./front.js";
import { HANDSHAKE, startMock, STATELESS, textResult } from "./mock.js";

/** Each asks for two names, one after the other. */
const ASK_TWICE = {
  [STATELESS]: ({ params: { inputResponses, requestState } }) => {
    const names = [...JSON.parse(requestState ?? "[]"), ...(inputResponses ? [inputResponses.who.content.name] : [])];
    if (names.length === 2) return textResult(names.join(" and "));
    const inputRequests = { who: { method: "elicitation/create", params: FORM } };
    return { resultType: "input_required", inputRequests, requestState: JSON.stringify(names) };
  },
  [HANDSHAKE]: async (call) => {
    const first = await call.ask("elicitation/create", FORM);
    const second = await call.ask("elicitation/create", FORM);
    return textResult(`${first.result.content.name} and ${second.result.content.name}`);
  },
};

export function testInput(front) {
  async function proxy(t, version, handler, settings) {
    const mock = await startMock(t, version, { handlers: { "tools/call": handler } });
    return { mock, server: await front.proxy(mock.endpoint, settings) };
  }

  for (const [version, handler] of Object.entries(ASK_TWICE)) {
    for (const [name, connect] of CLIENTS) {
      test(`a ${version} server asks the client ${name} twice`, async (t) => {
        const { mock, server } = await proxy(t, version, handler, { isolation: "call" });
        const names = ["Ada", "Grace"];
        const client = await connect(t, server.url, { key: front.key, onElicit: () => accept(names.shift()) });
        assert.equal(textOf(await client.callTool({ name: "echo" })), "Ada and Grace");
        assert.equal(mock.received("tools/call").length, version === STATELESS ? 3 : 1);
      });
    }
  }

  test("questions that come together can be answered in parts, around an event that is split", async (t) => {
    const { server } = await proxy(t, HANDSHAKE, async (call) => {
      call.response.cork();
      const asked = [call.ask("roots/list"), call.ask("sampling/createMessage", { messages: [], maxTokens: 1 })];
      const reply = Buffer.from(`data: ${JSON.stringify({ id: call.id, result: textResult("⚓") })}\n\n`);
      const middle = reply.indexOf("⚓") + 1;
      call.write(reply.subarray(0, middle));
      call.response.uncork();
      const [roots, sampled] = await Promise.all(asked);
      call.response.end(roots.result.roots && sampled.result.model ? reply.subarray(middle) : "");
    });
    let result = await server.call({}, CAN_ANSWER);
    const [rootsKey, samplingKey] = Object.keys(result.inputRequests);
    const answer = (inputResponses) => server.call({ inputResponses, requestState: result.requestState }, CAN_ANSWER);
    result = await answer({ [rootsKey]: { roots: [] }, unasked: {} });
    assert.deepEqual(Object.keys(result.inputRequests), [samplingKey]);
    assert.equal(textOf(await answer({ [samplingKey]: { model: "m" } })), "⚓");
  });

  test("a ping is answered, and a question that the caller cannot answer is declined", async (t) => {
    const { server } = await proxy(t, HANDSHAKE, async (call) => {
      const [pong, declined] = [await call.ask("ping"), await call.ask("elicitation/create", FORM)];
      return textResult(JSON.stringify([pong.result, declined.error.code]));
    });
    assert.equal(textOf(await server.call()), "[{},-32601]");
  });

  test("a state that is sent twice gives the server one answer", async (t) => {
    const { mock, server } = await proxy(t, HANDSHAKE, ASK_TWICE[HANDSHAKE]);
    const first = answering(await server.call({}, CAN_ANSWER), accept("Ada"));
    const raced = await Promise.all(Array.from({ length: 4 }, () => server.call(first, CAN_ANSWER)));
    const [winner, ...others] = raced.filter((result) => !result.isError);
    assert.deepEqual(others, []);
    const second = answering(winner, accept("Grace"));
    assert.equal(textOf(await server.call(second, CAN_ANSWER)), "Ada and Grace");
    for (const replayed of [first, second]) assertFailed(await server.call(replayed, CAN_ANSWER), /already answered/);
    assert.equal(mock.requests.filter((request) => request.result).length, 2);
  });

  test("finished calls leave nothing in the key-value state, and no stream open", async (t) => {
    let open = 0;
    const mock = await startMock(t, HANDSHAKE);
    mock.handlers["tools/call"] = async (call) => {
      open++;
      call.response.on("close", () => open--);
      await call.ask("elicitation/create", { ...FORM, message: "?".repeat(20_000) });
      call.send({ id: call.id, result: textResult("!".repeat(20_000)) });
    };
    // Together the calls pass many times this limit through the state.
    await front.admin("PUT", "/tenants/tight", { limits: { kv_bytes: 50_000 } });
    await front.admin("PUT", "/tenants/tight/servers/tools", { auth: "none" });
    await front.admin("PUT", "/tenants/tight/servers/tools/plugins/far?grant=true", Buffer.from(mock.endpoint));
    const [[, connect]] = CLIENTS;
    const client = await connect(t, new URL("/mcp/tight/tools", front.origin), { onElicit: () => accept("Ada") });
    for (let count = 0; count < 10; count++) {
      assert.equal(textOf(await client.callTool({ name: "echo" })).length, 20_000);
    }
    await eventually("the streams to close", () => open === 0);
  });

  test("a stream that breaks while the caller thinks gives an error", async (t) => {
    let stream;
    const { server } = await proxy(t, HANDSHAKE, (call) => {
      stream = call.response;
      call.ask("elicitation/create", FORM);
    });
    const asked = await server.call({}, CAN_ANSWER);
    stream.destroy();
    assertFailed(await server.call(answering(asked, accept("Ada")), CAN_ANSWER), /failed|without a reply/);
  });

  test("a question is answered through the other of two nodes", async (t) => {
    const [postgres, one, other] = [new Postgres(), new Front(), new Daemon()];
    t.after(async () => {
      await Promise.all([one.stop(), other.stop()]);
      await postgres.stop();
    });
    await postgres.start();
    const flags = ["--database-url", postgres.url, "--master-key", randomBytes(32).toString("hex")];
    await one.start(...flags);
    const mock = await startMock(t, HANDSHAKE, { handlers: { "tools/call": ASK_TWICE[HANDSHAKE] } });
    const server = await one.proxy(mock.endpoint);
    await other.start(...LOOPBACK, ...flags);
    const elsewhere = { ...CAN_ANSWER, origin: other.origin };
    const isServed = async () => (await server.request("tools/call", { name: "echo" }, elsewhere)).result;
    await eventually("the other node to have the adapter", isServed);

    let result = await server.call({}, CAN_ANSWER);
    result = await server.call(answering(result, accept("Ada")), elsewhere);
    result = await server.call(answering(result, accept("Grace")), elsewhere);
    assert.equal(textOf(result), "Ada and Grace");
    assert.equal(mock.sessions.size, 1);
  });
}
