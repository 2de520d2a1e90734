// The sessions that berth keeps with a handshake-era server.

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertFailed, textOf } from "./front.js";
import { HANDSHAKE, startMock } from "./mock.js";

export function testSessions(front) {
  /** Makes a call, and returns the session that it ran in. */
  async function sessionOf(server, mock, options) {
    assert.equal(textOf(await server.call({}, options)), "{}");
    return mock.received("tools/call").at(-1).headers["mcp-session-id"];
  }

  test("each principal has its own, with its own capabilities, whatever instance runs the call", async (t) => {
    const mock = await startMock(t, HANDSHAKE);
    const server = await front.proxy(mock.endpoint, { isolation: "call" });
    const { key } = await front.newKey("acme");
    const callers = [{}, { key }, { key, capabilities: { roots: { listChanged: true }, experimental: {} } }];
    const sessions = [];
    for (const caller of [...callers, ...callers]) sessions.push(await sessionOf(server, mock, caller));
    assert.deepEqual(sessions, [...mock.sessions.keys(), ...mock.sessions.keys()]);
    assert.deepEqual([...mock.sessions.values()], [{}, {}, { roots: {} }]);
  });

  test("beyond max_sessions the oldest is ended, and its owner gets another", async (t) => {
    const mock = await startMock(t, HANDSHAKE);
    const server = await front.proxy(mock.endpoint, { config: { max_sessions: "3" } });
    const first = await sessionOf(server, mock);
    const sessions = [];
    for (let count = 0; count < 6; count++) {
      sessions.push(await sessionOf(server, mock, await front.newKey("acme")));
    }
    assert.deepEqual([...mock.sessions.keys()], sessions.slice(-3));
    assert.ok(![first, ...sessions].includes(await sessionOf(server, mock)));
    assert.equal(mock.sessions.size, 3);
  });

  for (const [status, body] of [[404], [400, "Bad Request: No valid session ID provided"]]) {
    test(`one that the server has forgotten, with ${status}, is replaced`, async (t) => {
      const mock = await startMock(t, HANDSHAKE);
      const server = await front.proxy(mock.endpoint);
      const lost = await sessionOf(server, mock);
      mock.intercept = ({ headers }, response) => {
        return headers["mcp-session-id"] === lost && response.writeHead(status).end(body);
      };
      const renewed = await sessionOf(server, mock);
      assert.notEqual(renewed, lost);
      assert.equal(await sessionOf(server, mock), renewed);
    });
  }

  test("a server that forgets every session gives an error, not a loop", async (t) => {
    const mock = await startMock(t, HANDSHAKE);
    const server = await front.proxy(mock.endpoint);
    mock.intercept = ({ method }, response) => method === "tools/call" && response.writeHead(404).end();
    assertFailed(await server.call(), /does not know the session/);
    assert.equal(mock.received("tools/call").length, 3);
  });

  test("a new URL is not sent the old one's session", async (t) => {
    const [first, second] = [await startMock(t, HANDSHAKE), await startMock(t, HANDSHAKE)];
    const server = await front.proxy(first.endpoint);
    const old = await sessionOf(server, first);
    await server.push(second.endpoint);
    await sessionOf(server, second);
    assert.ok(!JSON.stringify(second.requests).includes(old));
  });
}
