// The echo and fetch tools as a berth plugin.

import { Plugin } from "berth-sdk";

const plugin = new Plugin();
export default plugin;

/** Returns the text that it is given. */
plugin.tool("echo", ({ text }: { text: string }) => text, { readOnly: true });

/** Returns the body at a URL. */
plugin.tool("fetch", async ({ url }: { url: string }) => {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.text();
});
