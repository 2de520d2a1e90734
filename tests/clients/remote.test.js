// Remote MCP servers as plugins, against scripted servers of both eras.

import { after, before, describe } from "node:test";

import { testCalls } from "./remote/calls.js";
import { testCatalog } from "./remote/catalog.js";
import { Front } from "./remote/front.js";
import { testInput } from "./remote/input.js";
import { testRefresh } from "./remote/refresh.js";
import { testSessions } from "./remote/sessions.js";
import { testTasks } from "./remote/tasks.js";
import { testUsers } from "./remote/users.js";
import { Issuer } from "./support/issuer.js";

const front = new Front();
const issuer = new Issuer();

before(async () => {
  await issuer.start();
  await front.start("--access-file", issuer.accessFile());
});

after(async () => {
  await front.stop();
  issuer.stop();
});

// The tests share only the daemon, and much of their time is spent waiting.
const options = { concurrency: 4 };
describe("reading a catalog", options, () => testCatalog(front));
describe("calls", options, () => testCalls(front));
describe("sessions", options, () => testSessions(front));
describe("users' own tokens", options, () => testUsers(front, issuer));
describe("input", options, () => testInput(front));
describe("tasks", options, () => testTasks(front));
describe("refresh and hold", options, () => testRefresh(front));
