import { create, segment } from "../api.js";
import { isSuspended } from "../roles.js";
import { ask } from "../ui/dialog.js";
import { badge } from "../ui/feedback.js";
import { textField } from "../ui/form.js";
import { bytes, count, time } from "../ui/format.js";
import { button, card, link, page, row } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";

const pathOf = (name) => `/tenants/${segment(name)}`;

function newTenant() {
  ask({
    title: "New tenant",
    fields: { name: textField("Name", { required: true, hint: "It is part of its servers' URLs." }) },
    submit: "Create",
    async onSubmit({ name }) {
      await create(pathOf(name), {});
      location.hash = pathOf(name);
    },
  });
}

export async function tenantsView({ roles }) {
  const columns = {
    Name: (tenant) => row(link(pathOf(tenant.name), tenant.name), isSuspended(tenant) && badge("bad", "suspended")),
    "CPU weight": (tenant) => count(tenant.effective_limits.weight),
    "Calls at once": (tenant) => count(tenant.effective_limits.calls_in_flight),
    Memory: (tenant) => bytes(tenant.effective_limits.memory_bytes),
    Created: (tenant) => time(tenant.created_at),
  };
  const whenEmpty = "No tenants yet. A tenant owns servers, keys and secrets.";
  const tenants = await pagedTable("/tenants", columns, whenEmpty, { search: "Name" });
  const aside = roles.isOperator && button("New tenant", newTenant, "primary");
  return page({ title: "Tenants", aside }, card({ title: "Tenants and their limits" }, tenants.node));
}
