import { get } from "../api.js";
import { deleteButton } from "../ui/dialog.js";
import { page, row, tabs } from "../ui/page.js";
import { warningNotices } from "../ui/warnings.js";
import { logsTab } from "./logs.js";
import { pluginSettingsTab } from "./plugin-settings.js";
import { releaseBadges } from "./plugins.js";
import { suspensionNotice } from "./policy.js";
import { userCredentialsTab } from "./user-credentials.js";
import { versionsTab } from "./versions.js";

const TABS = {
  versions: ["Versions", versionsTab],
  settings: ["Settings", pluginSettingsTab],
  credentials: ["User credentials", userCredentialsTab],
  logs: ["Logs", logsTab],
};

export async function pluginView(context) {
  const { path, plugin: name, may, refresh } = context;
  const item = await get(path);
  const serverPath = path.slice(0, path.lastIndexOf("/plugins/"));
  const text = "Its versions and its key-value state go with it.";
  const deletion = { kind: "plugin", name, path, text, parent: serverPath, etag: item.etag, refresh };
  return page(
    { title: name, path, aside: may.manage && deleteButton(deletion) },
    row(releaseBadges(item)),
    suspensionNotice(context),
    warningNotices(item),
    await tabs({ ...context, item, serverPath }, TABS),
  );
}
