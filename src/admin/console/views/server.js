import { get, segment } from "../api.js";
import { deleteButton } from "../ui/dialog.js";
import { copyable } from "../ui/feedback.js";
import { page, row, tabs } from "../ui/page.js";
import { pluginsTab } from "./plugins.js";
import { serverSettingsTab } from "./server-settings.js";
import { authBadge } from "./servers.js";
import { tasksTab } from "./tasks.js";
import { toolsTab } from "./tools.js";

const TABS = {
  plugins: ["Plugins", pluginsTab],
  tools: ["Try a tool", toolsTab],
  tasks: ["Tasks", tasksTab],
  settings: ["Settings", serverSettingsTab],
};

export async function serverView(context) {
  const { path, server: name, tenant } = context;
  const item = await get(path);
  const text = "Its plugins, their state and its tasks go with it.";
  const aside = deleteButton({ kind: "server", name, path, text, parent: `/tenants/${segment(tenant)}` });
  const address = row(authBadge(item), copyable(item.url));
  return page({ title: name, path, aside }, address, await tabs({ ...context, item }, TABS));
}
