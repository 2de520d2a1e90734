// The echo tool as a berth plugin.

import { Plugin } from "berth-sdk";

const plugin = new Plugin();
export default plugin;

/** Returns the text that it is given. */
plugin.tool("echo", ({ text }: { text: string }) => text, { readOnly: true });
