import { get } from "../api.js";
import { deleteButton } from "../ui/dialog.js";
import { page, tabs } from "../ui/page.js";
import { auditTab } from "./audit.js";
import { keysTab } from "./keys.js";
import { limitsTab } from "./limits.js";
import { secretsTab } from "./secrets.js";
import { serversTab } from "./servers.js";
import { usageTab } from "./usage.js";

const TABS = {
  servers: ["Servers", serversTab],
  keys: ["Keys", keysTab],
  secrets: ["Secrets", secretsTab],
  usage: ["Usage", usageTab],
  limits: ["Limits", limitsTab],
  audit: ["Changes", auditTab],
};

export async function tenantView(context) {
  const { path, tenant: name, isOperator } = context;
  const item = await get(path);
  const text = "Its servers, plugins, tasks, keys and secrets go with it.";
  const aside = isOperator && deleteButton({ kind: "tenant", name, path, text, parent: "/tenants" });
  return page({ title: name, path, aside }, await tabs({ ...context, item }, TABS));
}
