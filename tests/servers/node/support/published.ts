// Servers from npm, each with calls that cover its ways of working, and the mock of its service.

import { type Responder, sendJson } from "./internet.ts";
import type { Variables } from "./rig.ts";

type Call = [tool: string, args: Record<string, unknown>];

export interface Published {
  spec: string;
  /** Those that are tried without FULL=1. */
  isQuick?: boolean;
  secrets?: Variables;
  /** `n` counts the rounds. */
  calls(n: number): Call[];
  respond?: Responder;
}

/** Answers with the request itself, or refuses it. */
const echo: Responder = (request, response) => {
  if (request.url.includes("missing")) sendJson(response, { message: "Not Found" }, 404);
  else sendJson(response, { ok: true, text: "é 😀", request });
};

export const PUBLISHED: Record<string, Published> = {
  everything: {
    spec: "@modelcontextprotocol/server-everything@2026.8.31",
    calls: (n) => [
      ["echo", { message: `é ${n}` }],
      ["get-sum", { a: n, b: 0.25 }],
      ["get-tiny-image", {}],
      ["get-structured-content", { location: "Chicago" }],
      ["get-annotated-message", { messageType: "error", includeImage: true }],
      ["trigger-sampling-request", { prompt: `question ${n}` }],
      ["trigger-elicitation-request", {}],
    ],
  },
  thinking: {
    spec: "@modelcontextprotocol/server-sequential-thinking@2026.8.31",
    calls: (n) => [
      ["sequentialthinking", { thought: `é ${n}`, thoughtNumber: n + 1, totalThoughts: 9, nextThoughtNeeded: true }],
    ],
  },
  github: {
    spec: "@modelcontextprotocol/server-github@2025.4.8",
    secrets: { GITHUB_PERSONAL_ACCESS_TOKEN: "a-token-for-github" },
    calls: (n) => [
      ["get_issue", { owner: "acme", repo: "tools", issue_number: n }],
      ["create_issue", { owner: "acme", repo: "tools", title: `é ${n}`, labels: ["bug"] }],
      ["search_code", { q: `a b&c ${n}` }],
      ["get_issue", { owner: "acme", repo: "missing", issue_number: n }],
    ],
    respond: echo,
  },
  slack: {
    spec: "@modelcontextprotocol/server-slack@2025.4.25",
    secrets: { SLACK_BOT_TOKEN: "a-token-for-slack", SLACK_TEAM_ID: "T12345678" },
    calls: (n) => [
      ["slack_list_channels", { limit: n + 1 }],
      ["slack_post_message", { channel_id: "C1", text: `é ${n}` }],
    ],
    respond: echo,
  },
  notion: {
    spec: "@notionhq/notion-mcp-server@2.5.2",
    isQuick: true,
    secrets: { NOTION_TOKEN: "a-token-for-notion" },
    calls: (n) => [
      ["API-get-user", { user_id: `user-${n}` }],
      ["API-post-search", { query: `é ${n}`, page_size: 5 }],
      ["API-retrieve-a-page", { page_id: "missing" }],
    ],
    respond: echo,
  },
  context7: {
    spec: "@upstash/context7-mcp@4.7.1",
    isQuick: true,
    secrets: { CONTEXT7_API_KEY: "ctx7sk-a-key-for-tests" },
    calls: (n) => [
      ["resolve-library-id", { libraryName: `react ${n}`, query: "hooks é" }],
      ["query-docs", { libraryId: "/acme/tools", query: `routing ${n}` }],
      ["query-docs", { libraryId: "/acme/missing", query: "anything" }],
    ],
    respond(request, response, raw) {
      const results = [
        { id: "/acme/tools", title: "Tools", description: request.url, totalSnippets: 7, trustScore: 9 },
      ];
      if (request.url.includes("/libs/search")) sendJson(response, { results });
      else echo(request, response, raw);
    },
  },
  tavily: {
    spec: "tavily-mcp@0.2.22",
    secrets: { TAVILY_API_KEY: "a-key-for-tavily" },
    calls: (n) => [
      ["tavily_search", { query: `é ${n}` }],
      ["tavily_extract", { urls: [`https://example.test/${n}`] }],
      ["tavily_map", { url: "https://example.test/" }],
    ],
    respond({ url, body }, response) {
      if (url.endsWith("/map")) sendJson(response, { detail: { error: "no credit" } }, 429);
      else sendJson(response, { results: [{ title: "A page", url, content: body }] });
    },
  },
};
