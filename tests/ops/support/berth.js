import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { read, run, scratch, start, until } from "./system.js";

export const TOKEN = "the-operator's-test-token";

const VERSION = "2026-07-28";
const onFreePorts = (...flags) => flags.flatMap((flag) => [flag, "127.0.0.1:0"]);
const LISTENERS = onFreePorts("--listen", "--admin-listen", "--metrics-listen");
const urlsIn = (output) =>
  Object.fromEntries([...output.matchAll(/^(\w+) +(http\S+)$/gm)].map((match) => match.slice(1)));

export const component = (name) => `plugins/dist/${name}.wasm`;

/** Daemons with the same `dataDir` are nodes of one store. */
export async function startBerth(flags = [], env = {}, dataDir = scratch()) {
  const args = ["serve", ...LISTENERS, "--data-dir", dataDir, ...flags];
  const { output, stop } = await start(process.env.BERTH, args, /berth is ready/, { BERTH_ADMIN_TOKEN: TOKEN, ...env });
  const urls = urlsIn(output);

  async function admin(method, path, body, token = TOKEN) {
    const response = await fetch(`${urls.admin}/v1${path}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  }

  /** Makes a tenant whose open server `tools` has a bundled plugin. */
  async function deploy(tenant, plugin, limits = {}) {
    await admin("PUT", `/tenants/${tenant}`, { limits });
    await admin("PUT", `/tenants/${tenant}/servers/tools`, { auth: "none" });
    await admin("PUT", `/tenants/${tenant}/servers/tools/plugins/${plugin}`, readFileSync(component(plugin)));
  }

  /** Calls a tool as an MCP client that supports tasks. */
  async function call(tenant, name, args = {}, origin = urls.mcp, headers = {}) {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": VERSION,
      "io.modelcontextprotocol/clientCapabilities": { extensions: { "io.modelcontextprotocol/tasks": {} } },
    };
    const mcp = { "mcp-protocol-version": VERSION, "mcp-method": "tools/call", "mcp-name": name };
    const response = await fetch(`${origin}/mcp/${tenant}/tools`, {
      method: "POST",
      headers: { "content-type": "application/json", accept: "application/json", ...mcp, ...headers },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args, _meta } }),
    });
    return { status: response.status, ...(await response.json()) };
  }

  /** Of several daemons on one data directory, the first gets it. */
  const signal = (name) => process.kill(Number(read(`${dataDir}/berth.pid`)), name);

  return { urls, dataDir, admin, deploy, call, signal, stop };
}

/** Its flags replace the addresses in `env` or a file, so that it meets nothing but the test's own node. */
export async function startRelay(upstream, flags = [], env = {}) {
  const args = ["relay", ...onFreePorts("--listen", "--metrics-listen"), "--upstream", upstream, ...flags];
  const { output, stop } = await start(process.env.BERTH, args, /berth relay is ready/, env);
  const urls = urlsIn(output);
  const probe = async (path) => (await fetch(urls.metrics + path)).status;
  const untilReadiness = (status) => until(`${status} from /readyz`, async () => (await probe("/readyz")) === status);
  return { urls, probe, untilReadiness, stop };
}

/** Fails if `text` names a flag or a BERTH_* variable that the command does not have. */
export function assertSettingsExist(text, command = "serve") {
  const SETTING = /\bBERTH_[A-Z0-9_]+|--[a-z][a-z0-9-]+/g;
  const known = new Set(run(process.env.BERTH, [command, "--help"]).match(SETTING));
  const used = text.match(SETTING) ?? [];
  assert.notEqual(used.length, 0);
  assert.deepEqual(
    used.filter((name) => !known.has(name)),
    [],
  );
}
