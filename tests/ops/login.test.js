// `berth login`, `whoami` and `logout`, against a real OpenID provider.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { after, before, beforeEach, test } from "node:test";
import { startBerth } from "./support/berth.js";
import { authorize, startProvider } from "./support/provider.js";
import { freePort, plainEnv, read, scratch, TIMEOUT_MS, until } from "./support/system.js";

let provider, daemon, home;

before(async () => {
  provider = await startProvider();
  daemon = await startBerth(provider.flags());
  await daemon.admin("PUT", "/tenants/acme", { roles: [provider.binding("admin", "tenant-admin")] });
});
beforeEach(() => {
  home = scratch();
  Object.assign(provider, { tokenRequests: [], idTokenSeconds: 3600 });
});
after(() => Promise.all([daemon?.stop(), provider?.stop()]));

const loginsFile = () => `${home}/berth/logins.json`;
const kept = () => (existsSync(loginsFile()) ? read(loginsFile()) : "");

/** The provider runs in this process, so nothing here may block while the CLI runs. */
function startCli(...args) {
  const env = { PATH: plainEnv.PATH, HOME: home, XDG_CONFIG_HOME: home };
  const options = { env, cwd: home, timeout: TIMEOUT_MS };
  const child = spawn(process.env.BERTH, [...args, "--admin-url", daemon.urls.admin], options);
  const output = { stdout: "", stderr: "" };
  for (const stream of Object.keys(output)) child[stream].on("data", (chunk) => (output[stream] += chunk));
  return { stdin: child.stdin, output, ended: once(child, "close").then(([code]) => ({ code, ...output })) };
}

async function succeeds(ended) {
  const { code, stdout, stderr } = await ended;
  assert.equal(code, 0, stderr);
  return stdout;
}

async function fails(ended, reason) {
  const { code, stderr } = await ended;
  assert.equal(code, 1, stderr);
  assert.match(stderr, reason);
}

const berth = (...args) => startCli(...args).ended;

/** Starts `berth login`, and gives `answer` at its link. `callback` is where a browser would then be sent. */
async function beginLogin(answer) {
  const port = await freePort();
  await provider.allowRedirect(`http://localhost:${port}/callback`);
  const cli = startCli("login", "--no-browser", "--port", String(port));
  const findLink = () => /(http:\S+\/auth\?\S+)\s/.exec(cli.output.stderr);
  const [, link] = await until(() => `a link in: ${cli.output.stderr}`, findLink);
  return { ...cli, callback: await authorize(link, answer) };
}

async function login(account) {
  const { callback, ended } = await beginLogin({ account });
  assert.equal((await fetch(callback)).status, 200);
  return ended;
}

/** Waits until the clock has passed the `exp` of a token that was made by now. */
function untilExpiry() {
  const expiry = Date.now() + provider.idTokenSeconds * 1000;
  return until("the token's expiry", () => Date.now() > expiry);
}

test("a person signs in through the listener, acts under their own name, and signs out", async () => {
  await succeeds(login("tenant-admin"));
  assert.equal(statSync(loginsFile()).mode & 0o077, 0);
  assert.match(await succeeds(berth("whoami")), /tenant-admin@example\.com[^]+acme/);
  await succeeds(berth("key", "create", "acme"));
  const [{ actor, actor_name: name }] = (await daemon.admin("GET", "/tenants/acme/audit")).items;
  assert.deepEqual([actor, name], [provider.idOf("tenant-admin"), "tenant-admin@example.com"]);
  await fails(berth("block", `sha256:${"0".repeat(64)}`), /operator/);
  assert.deepEqual(provider.tokenRequests, ["authorization_code"]);

  await succeeds(berth("logout"));
  assert.ok(!kept().includes(daemon.urls.admin));
  await fails(berth("whoami"), /berth login/);
});

test("without a browser on the machine, the address is pasted", async () => {
  const { stdin, callback, ended } = await beginLogin({ account: "viewer" });
  const wrong = new URL(callback);
  wrong.searchParams.set("state", "another");
  stdin.write(`${wrong}\n${callback}\n`);
  await succeeds(ended);
  assert.match((await ended).stderr, /not the address at which this sign-in ends/);
  assert.match(await succeeds(berth("whoami")), /viewer@example\.com/);
});

test("the listener refuses a wrong state, and goes on waiting for the right one", async () => {
  const { stdin, callback, ended } = await beginLogin({ account: "viewer" });
  // As in a script, where nothing can be pasted.
  stdin.end();
  const wrong = new URL(callback);
  wrong.searchParams.set("state", "another");
  assert.match(await (await fetch(wrong)).text(), /not the sign-in/);
  assert.deepEqual(provider.tokenRequests, []);
  await fetch(callback);
  await succeeds(ended);
});

test("a denial at the issuer is reported, and nothing is kept", async () => {
  const { callback, ended } = await beginLogin({ deny: "" });
  await fetch(callback);
  await fails(ended, /the issuer refused: the user said/);
  assert.equal(kept(), "");
});

test("someone without a role is told so", async () => {
  await fails(login("stranger"), /role/);
});

test("an expired token is renewed, once for commands that run together", async () => {
  provider.idTokenSeconds = 2;
  await succeeds(login("viewer"));
  await untilExpiry();
  provider.tokenRequests = [];
  provider.idTokenSeconds = 3600;
  for (const output of await Promise.all([1, 2, 3].map(() => succeeds(berth("whoami"))))) {
    assert.match(output, /viewer@example\.com/);
  }
  assert.deepEqual(provider.tokenRequests, ["refresh_token"]);
});

test("each renewal uses the newest refresh token, and a refused one asks for a new sign-in", async () => {
  provider.idTokenSeconds = 1;
  await succeeds(login("viewer"));
  for (let round = 0; round < 2; round++) {
    await untilExpiry();
    const before = kept();
    await succeeds(berth("whoami"));
    assert.notEqual(kept(), before);
  }
  await provider.endAllSignIns();
  await untilExpiry();
  await fails(berth("whoami"), /berth login/);
});
