import { deleteButton } from "../ui/dialog.js";
import { page, tabs } from "../ui/page.js";
import { auditTab } from "./audit.js";
import { callsTab } from "./calls.js";
import { connectionsTab } from "./connections.js";
import { keysTab } from "./keys.js";
import { limitsTab } from "./limits.js";
import { policyTab, suspensionNotice } from "./policy.js";
import { roleBindingsTab } from "./role-bindings.js";
import { secretsTab } from "./secrets.js";
import { serversTab } from "./servers.js";
import { usageTab } from "./usage.js";

const tabsFor = (may) => ({
  servers: ["Servers", serversTab],
  keys: may.read && ["Keys", keysTab],
  secrets: may.read && ["Secrets", secretsTab],
  connections: may.read && ["Connections", connectionsTab],
  calls: may.read && ["Calls", callsTab],
  usage: may.read && ["Usage", usageTab],
  limits: ["Limits", limitsTab],
  policy: ["Policy", policyTab],
  roles: may.read && ["Roles", roleBindingsTab],
  audit: may.read && ["Changes", auditTab],
});

export async function tenantView(context) {
  const { path, tenant: name, owner: item, roles, may, refresh } = context;
  const text = "Its servers, plugins, tasks, keys and secrets go with it.";
  const deletion = { kind: "tenant", name, path, text, parent: "/tenants", etag: item.etag, refresh };
  const aside = roles.isOperator && deleteButton(deletion);
  return page({ title: name, path, aside }, suspensionNotice(context), await tabs({ ...context, item }, tabsFor(may)));
}
