import { request, segment } from "../api.js";
import { ask, openDialog } from "../ui/dialog.js";
import { badge, copyable, notice, toast } from "../ui/feedback.js";
import { listField, numberField, selectField, textField } from "../ui/form.js";
import { duration, named, time } from "../ui/format.js";
import { actions, button, card, row } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";

/** The roles on the admin API, which a key or a binding can have. */
export const ADMIN_ROLES = [
  ["admin", "Admin: manages the tenant"],
  ["deployer", "Deployer: releases plugins"],
  ["viewer", "Viewer: reads the tenant"],
];
const ROLES = [["client", "Client: calls the tenant's servers"], ...ADMIN_ROLES];
const TONES = { client: "plain", admin: "violet", deployer: "info", viewer: "good" };

export const roleBadge = (role) => badge(TONES[role], role);

function newKey({ path, item, refresh }) {
  const longest = item.effective_policy.max_key_lifetime_seconds;
  const placeholder = longest ? `${duration(longest)}, the most that the policy permits` : "Never";
  ask({
    title: "New key",
    fields: {
      name: textField("Name", { required: true }),
      role: selectField("Role", ROLES),
      days: numberField("Days until it expires", { min: 1, max: 36_500, placeholder }),
      scopes: listField("Scopes", { hint: "For servers' rules." }),
      groups: listField("Groups", { hint: "For servers' rules." }),
    },
    submit: "Create",
    async onSubmit({ days, ...settings }) {
      const { key } = await request("POST", `${path}/keys`, { ...settings, expires_in_seconds: days && days * 86_400 });
      await refresh();
      openDialog("Your new key", (close) => [
        notice("warn", "Copy it now. It is not shown again."),
        copyable(key),
        row(button("Done", close, "primary")),
      ]);
    },
  });
}

function revoke({ path, refresh }, { id, name }) {
  ask({
    title: `Revoke ${name || id}?`,
    text: "Whoever uses it is refused from now on.",
    submit: "Revoke",
    kind: "danger",
    async onSubmit() {
      await request("DELETE", `${path}/keys/${segment(id)}`);
      toast("Revoked.");
      refresh();
    },
  });
}

function expiry({ expires_at: expiresAt }) {
  if (!expiresAt) return "Never";
  const hasExpired = Date.parse(expiresAt) <= Date.now();
  return row(hasExpired && badge("bad", "expired"), time(expiresAt));
}

export async function keysTab(context) {
  const columns = {
    Key: (key) => named(key.name, key.id),
    Role: (key) => roleBadge(key.role),
    "Scopes and groups": (key) => [...key.scopes, ...key.groups].join(", "),
    Created: (key) => time(key.created_at),
    Expires: expiry,
    Actions: context.may.revoke && ((key) => actions(button("Revoke", () => revoke(context, key), "danger"))),
  };
  const whenEmpty = "No keys yet. Clients send one as a bearer token.";
  const keys = await pagedTable(`${context.path}/keys`, columns, whenEmpty, { search: "Name or id" });
  const aside = context.may.manage && button("New key", () => newKey(context), "primary");
  return card({ title: "API keys", aside }, keys.node);
}
