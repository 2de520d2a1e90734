// Serves the Markdown files of docs/ as resources, with a search tool and a skill that says how to use them.

import { type Context, embed, Plugin, ResourceNotFound } from "berth-sdk";

import { type Hit, Index, titleOf } from "./search.ts";

const plugin = new Plugin({
  instructions: "Search the handbook with search_docs, then read the doc:// URIs it finds.",
});
export default plugin;

// This runs at build time, so the component starts with its index made.
const pages = new Map<string, string>();
for (const [path, body] of Object.entries(embed("../docs"))) {
  if (path.endsWith(".md") && typeof body === "string") pages.set(path, body);
}
const uriOf = (path: string): string => `doc:///${path.split("/").map(encodeURIComponent).join("/")}`;
const index = new Index([...pages].map(([path, text]) => ({ uri: uriOf(path), text })));

interface Search {
  /**
   * Words to look for.
   * @minLength 1
   */
  query: string;
  /**
   * The most pages to return.
   * @integer
   * @minimum 1
   * @maximum 20
   */
  limit?: number;
}

/** Finds the handbook's pages that best match some words. */
function search({ query, limit = 5 }: Search): { hits: Hit[] } {
  return { hits: index.search(query, limit) };
}

function read({ path }: { path: string }, ctx: Context): string {
  const text = pages.get(path);
  if (text === undefined) throw new ResourceNotFound(ctx.name);
  return text;
}

plugin.tool("search_docs", search, { readOnly: true, openWorld: false });
plugin.resourceTemplate("doc:///{+path}", read, {
  name: "page",
  description: "A page of the handbook.",
  mimeType: "text/markdown",
  listed: () => [...pages].map(([path, text]) => ({ uri: uriOf(path), name: path, title: titleOf(text) })),
});
plugin.completion("doc:///{+path}", ({ value }) => [...pages.keys()].filter((path) => path.startsWith(value)));
plugin.skill("handbook-answers", embed("../skills/handbook-answers"));
