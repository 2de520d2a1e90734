import { get, segment } from "../api.js";
import { deleteButton } from "../ui/dialog.js";
import { copyable } from "../ui/feedback.js";
import { page, row, tabs } from "../ui/page.js";
import { warningNotices } from "../ui/warnings.js";
import { callsTab } from "./calls.js";
import { connectTab } from "./connect.js";
import { pluginsTab } from "./plugins.js";
import { suspensionNotice } from "./policy.js";
import { serverSettingsTab } from "./server-settings.js";
import { authBadge, sharingBadges } from "./servers.js";
import { tasksTab } from "./tasks.js";
import { toolsTab } from "./tools.js";

const tabsFor = (may) => ({
  plugins: ["Plugins", pluginsTab],
  connect: ["Connect", connectTab],
  tools: may.read && [may.call ? "Try a tool" : "Tools", toolsTab],
  calls: may.read && ["Calls", callsTab],
  tasks: may.read && ["Tasks", tasksTab],
  settings: ["Settings", serverSettingsTab],
});

export async function serverView(context) {
  const { path, server: name, tenant, may, refresh } = context;
  const item = await get(path);
  const text = "Its plugins, their state and its tasks go with it.";
  const parent = `/tenants/${segment(tenant)}`;
  const aside = may.manage && deleteButton({ kind: "server", name, path, text, parent, etag: item.etag, refresh });
  return page(
    { title: name, path, aside },
    row(authBadge(item), sharingBadges(item), copyable(item.url)),
    suspensionNotice(context),
    warningNotices(item),
    await tabs({ ...context, item }, tabsFor(may)),
  );
}
