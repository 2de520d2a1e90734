// What the roles in /v1/status allow. berth decides; this only keeps the console from offering what it would refuse.

const tenantsOf = (roles) => [...new Set(roles.map(({ tenant }) => tenant).filter(Boolean))].sort();

export class Roles {
  constructor(roles) {
    this.all = roles;
    const nodeWide = roles.filter(({ tenant }) => tenant === null);
    this.isOperator = nodeWide.some(({ role }) => role === "operator");
    this.readsEverything = nodeWide.length > 0;
    this.tenants = tenantsOf(roles);
    this.readableTenants = tenantsOf(roles.filter(({ role }) => role !== "deployer"));
  }

  /** What may be done in a tenant, as the API shows it, and perhaps in one of its servers. */
  within(tenant, server) {
    const here = this.all.filter((each) => each.tenant === tenant.name);
    const has = (role) => here.some((each) => each.role === role);
    const deploysHere = here.some(({ role, servers }) => role === "deployer" && (!servers || servers.includes(server)));
    const isActive = !isSuspended(tenant);
    const manage = this.isOperator || (isActive && has("admin"));
    return {
      // A deployer alone reads only servers and plugins.
      read: this.readsEverything || has("admin") || has("viewer"),
      revoke: this.isOperator || has("admin"),
      manage,
      deploy: manage || (isActive && deploysHere),
      call: manage && isActive,
    };
  }
}

export const isSuspended = (tenant) => tenant.effective_policy.suspended === true;

export function describeRole({ tenant, role, servers }) {
  if (tenant === null) return role === "operator" ? "Operator" : "Viewer of everything";
  const title = { admin: "Administrator", deployer: "Deployer", viewer: "Viewer" }[role];
  return `${title} of ${tenant}${servers ? ` (${servers.join(", ")})` : ""}`;
}
