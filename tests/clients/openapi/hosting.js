// Servers of the tenant acme whose plugin `api` is an OpenAPI document.

import { modern } from "../support/clients.js";

export function serverPath(name) {
  return `/tenants/acme/servers/${name}`;
}

export function pluginPath(name) {
  return `${serverPath(name)}/plugins/api`;
}

/** Makes the server, which is open unless `server` says otherwise, and returns the plugin's view. */
export async function host(daemon, name, document, settings = {}, server = { auth: "none" }) {
  await daemon.admin("PUT", serverPath(name), server);
  await daemon.admin("PUT", `${pluginPath(name)}/settings`, settings);
  return daemon.admin("PUT", `${pluginPath(name)}?grant=true`, Buffer.from(document));
}

export function setSecret(daemon, name, value) {
  return daemon.admin("PUT", `/tenants/acme/secrets/${name}`, { value });
}

export function connect(t, daemon, name, options = {}) {
  return modern(t, new URL(`/mcp/acme/${name}`, daemon.origin), options);
}

export async function allTools(client) {
  const tools = [];
  let cursor;
  do {
    const page = await client.listTools(cursor ? { cursor } : undefined);
    tools.push(...page.tools);
    cursor = page.nextCursor;
  } while (cursor);
  return tools;
}
