// Maps the URL's fragment to a view. A fragment is an item's API path, and then perhaps a tab.

import { currentPath } from "./address.js";
import { get, segment } from "./api.js";
import { h } from "./ui/dom.js";
import { errorNotice } from "./ui/feedback.js";
import { given, page } from "./ui/page.js";
import { auditView } from "./views/audit.js";
import { callView } from "./views/call.js";
import { callsView } from "./views/calls.js";
import { overviewView } from "./views/overview.js";
import { pluginView } from "./views/plugin.js";
import { defaultPolicyView } from "./views/policy.js";
import { serverView } from "./views/server.js";
import { tenantView } from "./views/tenant.js";
import { tenantsView } from "./views/tenants.js";
import { usageView } from "./views/usage.js";

const ROUTES = [
  [/^\/?$/, overviewView],
  [/^\/audit$/, auditView],
  [/^\/calls$/, callsView],
  [/^(\/tenants\/(?<tenant>[^/]+))?\/calls\/(?<call>[^/]+)$/, callView],
  [/^\/usage$/, usageView],
  [/^\/policy$/, defaultPolicyView],
  [/^\/tenants$/, tenantsView],
  [/^\/tenants\/(?<tenant>[^/]+)(\/(?<tab>\w+))?$/, tenantView],
  [/^\/tenants\/(?<tenant>[^/]+)\/servers\/(?<server>[^/]+)(\/(?<tab>\w+))?$/, serverView],
  [/^\/tenants\/(?<tenant>[^/]+)\/servers\/(?<server>[^/]+)\/plugins\/(?<plugin>[^/]+)(\/(?<tab>\w+))?$/, pluginView],
];

async function build(fragment, context) {
  const [pattern, view] = ROUTES.find(([pattern]) => pattern.test(fragment)) ?? [];
  if (!view) throw new Error("There is no such page.");
  const { tab, ...groups } = pattern.exec(fragment).groups ?? {};
  const names = given(groups).map(([kind, name]) => [kind, decodeURIComponent(name)]);
  const path = names.map(([kind, name]) => `/${kind}s/${segment(name)}`).join("");
  const route = Object.fromEntries(names);
  const owner = route.tenant && (await get(`/tenants/${segment(route.tenant)}`));
  const may = owner && context.roles.within(owner, route.server);
  return view({ ...context, ...route, path, tab, owner, may });
}

/**
 * A view gets `context`, the route's names, `path`, `tab`, `refresh`, and a `signal` that aborts when it is left.
 * Within a tenant it also gets that tenant as `owner`, and as `may` what the roles allow there.
 */
export function startRouter(shell, context, signedIn) {
  let shown = new AbortController();

  async function refresh() {
    shown.abort();
    shown = new AbortController();
    const signal = AbortSignal.any([shown.signal, signedIn]);
    const fragment = currentPath();
    const node = await build(fragment, { ...context, signal, refresh }).catch((error) =>
      page({ title: "This page cannot be shown" }, errorNotice(error), h("a", { href: "#/" }, "Go to the overview")),
    );
    if (!signal.aborted) shell.show(fragment, node);
  }

  addEventListener("hashchange", shell.leave, { signal: signedIn });
  addEventListener("hashchange", refresh, { signal: signedIn });
  refresh();
}
