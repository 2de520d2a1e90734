// The embedded console in Chromium: the settings that connect a client. tests/clients runs those of the SDKs.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { useConsole } from "./support/browser.js";
import { plainEnv } from "./support/system.js";

const SERVER = "/tenants/acme.eu/servers/tools";
const NAME = "acme-eu-tools";

const ui = useConsole({
  withProvider: true,
  prepare: () => ui.berth.admin("PUT", "/tenants/acme.eu", {}),
  pageOptions: { permissions: ["clipboard-read", "clipboard-write"] },
});

async function openWith(settings) {
  const { url } = await ui.berth.admin("PUT", SERVER, settings);
  await ui.open(`${SERVER}/connect`);
  return url;
}

async function snippetsFor(client) {
  await ui.field("Client").selectOption(client);
  return ui.page.locator("pre").allTextContents();
}

const settingsFor = async (client) => JSON.parse((await snippetsFor(client)).find((text) => text.startsWith("{")));

/** Pastes all the steps into a shell. It does not block, since berth may have to ask this process's provider. */
async function resultOfCurl(credential) {
  const script = (await snippetsFor("curl")).join("\n").replace(/PASTE_\w+/, credential);
  const { stdout } = await promisify(execFile)("sh", ["-c", script], { env: { ...plainEnv, no_proxy: "127.0.0.1" } });
  const { result } = JSON.parse(stdout);
  assert.ok(result, stdout);
  return result;
}

async function assertCurlListsTools(credential) {
  const { tools } = await resultOfCurl(credential);
  assert.deepEqual(tools, []);
}

const newKey = async () => (await ui.berth.admin("POST", "/tenants/acme.eu/keys", { name: "client" })).key;

test("for a server with keys, each client's settings send one", async () => {
  const url = await openWith({ auth: "key" });
  await assertCurlListsTools(await newKey());
  await ui.fits("connect-curl");

  assert.deepEqual(await snippetsFor("Claude Code"), [
    "export MCP_KEY_ACME_EU=PASTE_THE_KEY_HERE",
    `claude mcp add --transport http ${NAME} '${url}' \\\n  --header "Authorization: Bearer $MCP_KEY_ACME_EU"`,
  ]);
  assert.deepEqual((await settingsFor("Claude Desktop")).mcpServers[NAME], {
    command: "npx",
    args: ["-y", "mcp-remote", url, "--allow-http", "--header", "Authorization:${AUTH_HEADER}"],
    env: { AUTH_HEADER: "Bearer PASTE_THE_KEY_HERE" },
  });
  const { servers, inputs } = await settingsFor("VS Code");
  assert.deepEqual(servers[NAME], {
    type: "http",
    url,
    headers: { Authorization: `Bearer \${input:${inputs[0].id}}` },
  });
  assert.deepEqual((await settingsFor("Cursor")).mcpServers[NAME], {
    url,
    headers: { Authorization: "Bearer ${env:MCP_KEY_ACME_EU}" },
  });
  const [, toml] = await snippetsFor("Codex");
  assert.equal(toml, `[mcp_servers.${NAME}]\nurl = "${url}"\nbearer_token_env_var = "MCP_KEY_ACME_EU"`);

  await ui.page.reload();
  await ui.button("Copy").last().waitFor();
  await ui.page.getByRole("listitem").last().getByRole("button", { name: "Copy" }).click();
  await ui.sees("Copied.");
  assert.equal(await ui.page.evaluate("navigator.clipboard.readText()"), toml);
});

test("for an open server, no client is told of a credential", async () => {
  const url = await openWith({ auth: "none" });
  await assertCurlListsTools();
  for (const client of await ui.field("Client").getByRole("option").allTextContents()) {
    const text = (await snippetsFor(client)).join("\n");
    assert.ok(text.includes(url), client);
    assert.doesNotMatch(text, /Authorization|PASTE|token|undefined/i, client);
  }
});

test("for a server that takes both, an application signs in by itself and curl takes a token", async () => {
  const url = await openWith({ auth: "key_or_oauth" });
  await assertCurlListsTools(await newKey());
  await ui.field("Credential").selectOption("OAuth");
  await assertCurlListsTools(ui.provider.callerToken("staff"));
  assert.deepEqual(await settingsFor("VS Code"), { servers: { [NAME]: { type: "http", url } } });
  assert.equal((await snippetsFor("Codex")).at(-1), `codex mcp login ${NAME}`);
});

test("curl speaks a revision that the server has", async () => {
  await openWith({ auth: "oauth", protocol_versions: ["2025-06-18", "2025-03-26"] });
  assert.equal((await resultOfCurl(ui.provider.callerToken("staff"))).protocolVersion, "2025-06-18");
});
