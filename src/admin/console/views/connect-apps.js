// The steps that connect an application to a server. A step that is `false` is left out.

import { pretty } from "../ui/format.js";

const KEY = "PASTE_THE_KEY_HERE";

const setKey = ({ auth, variable }, where) =>
  auth === "key" && { text: `Put the key in the environment ${where}:`, code: `export ${variable}=${KEY}` };

function claudeCode(target) {
  const { name, url, auth, variable } = target;
  const header = auth === "key" ? ` \\\n  --header "Authorization: Bearer $${variable}"` : "";
  return [
    setKey(target, "of a shell"),
    { text: "Add the server:", code: `claude mcp add --transport http ${name} '${url}'${header}` },
    auth === "oauth" && { text: `In Claude Code, type /mcp and choose ${name} to sign in.` },
  ];
}

/** Its settings file takes only local programs, so mcp-remote stands between it and the server. */
function claudeDesktop({ name, url, auth }) {
  const entry = { command: "npx", args: ["-y", "mcp-remote", url] };
  if (url.startsWith("http:")) entry.args.push("--allow-http");
  if (auth === "key") {
    // On Windows it splits an argument at a space.
    entry.args.push("--header", "Authorization:${AUTH_HEADER}");
    entry.env = { AUTH_HEADER: `Bearer ${KEY}` };
  }
  const canBeConnector = auth !== "key" && url.startsWith("https:");
  const connector = "If the internet can reach the server, add this URL under Connectors instead, as a custom one:";
  return [
    {
      text: "Add this to claude_desktop_config.json (Settings, Developer). It runs mcp-remote, which needs Node.js.",
      code: pretty({ mcpServers: { [name]: entry } }),
    },
    { text: auth === "oauth" ? "Restart Claude Desktop. A browser opens for the sign-in." : "Restart Claude Desktop." },
    canBeConnector && { text: connector, code: url },
  ];
}

function vsCode({ name, url, auth }) {
  const entry = { type: "http", url };
  const settings = { servers: { [name]: entry } };
  if (auth === "key") {
    const id = `${name}-key`;
    entry.headers = { Authorization: `Bearer \${input:${id}}` };
    settings.inputs = [{ type: "promptString", id, description: `API key for ${name}`, password: true }];
  }
  const asks = { key: " It asks for the key once.", oauth: " It asks you to sign in.", none: "" }[auth];
  return [
    { text: "Add this to .vscode/mcp.json in your project:", code: pretty(settings) },
    { text: `Start the server with the command MCP: List Servers.${asks}` },
  ];
}

function cursor(target) {
  const { name, url, auth, variable } = target;
  const entry = { url };
  if (auth === "key") entry.headers = { Authorization: `Bearer \${env:${variable}}` };
  return [
    setKey(target, "that Cursor starts from"),
    { text: "Add this to ~/.cursor/mcp.json:", code: pretty({ mcpServers: { [name]: entry } }) },
    auth === "oauth" && { text: `Sign in to ${name} in Cursor's list of MCP servers.` },
  ];
}

function codex(target) {
  const { name, url, auth, variable } = target;
  const lines = [`[mcp_servers.${name}]`, `url = "${url}"`];
  if (auth === "key") lines.push(`bearer_token_env_var = "${variable}"`);
  return [
    setKey(target, "that Codex starts from"),
    { text: "Add this to ~/.codex/config.toml:", code: lines.join("\n") },
    auth === "oauth" && { text: "Sign in:", code: `codex mcp login ${name}` },
  ];
}

export const APPS = {
  "claude-code": { label: "Claude Code", steps: claudeCode },
  "claude-desktop": { label: "Claude Desktop", steps: claudeDesktop },
  vscode: { label: "VS Code", steps: vsCode },
  cursor: { label: "Cursor", steps: cursor },
  codex: { label: "Codex", steps: codex },
};
