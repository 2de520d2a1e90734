import { replaceEntry, saveTenant } from "../settings.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { listField, selectField, showWhen, textField } from "../ui/form.js";
import { actions, button, card } from "../ui/page.js";
import { pairsField } from "../ui/rows.js";
import { table } from "../ui/table.js";
import { ADMIN_ROLES, roleBadge } from "./keys.js";

function bindingFields({ role = "viewer", issuer, claims, servers }) {
  const fields = {
    role: selectField("Role", ADMIN_ROLES, { value: role }),
    issuer: textField("Issuer", { value: issuer, required: true, hint: "The URL of one that is trusted for admins." }),
    servers: listField("Servers", { value: servers, hint: "None means all." }),
    claims: pairsField("Claims", {
      value: claims ?? { groups: undefined },
      noun: "claim",
      labels: ["Claim", "Value"],
      valueField: (label, value) => textField(label, { value, required: value !== "", class: "mono" }),
      hint: "A token needs them all. In a value, * stands for any text.",
      none: "A binding needs at least one.",
    }),
  };
  showWhen(fields.role, (chosen) => chosen === "deployer", fields.servers);
  return fields;
}

const claimLine = ([name, value]) => h("div", {}, h("code", {}, `${name} = ${value}`));

export function roleBindingsTab({ path, item, roles, refresh }) {
  async function replace(before, after, done) {
    await saveTenant(path, item, { roles: replaceEntry(item.roles, before, after) });
    await refresh();
    toast(done);
  }
  function edit(before) {
    ask({
      title: before ? "Edit the binding" : "New binding",
      fields: bindingFields(before ?? {}),
      submit: "Save",
      reload: refresh,
      onSubmit({ servers, ...values }) {
        const isNarrowed = values.role === "deployer" && servers.length > 0;
        return replace(
          before,
          { ...before, ...values, servers: isNarrowed ? servers : undefined },
          "Saved the binding.",
        );
      },
    });
  }
  function remove(binding) {
    ask({
      title: `Remove this ${binding.role} binding?`,
      text: "Whoever has the role only through it loses the role at once.",
      submit: "Remove",
      kind: "danger",
      reload: refresh,
      onSubmit: () => replace(binding, undefined, "Removed the binding."),
    });
  }
  const buttons = (binding) =>
    actions(
      button("Edit", () => edit(binding)),
      button("Remove", () => remove(binding), "danger"),
    );
  const columns = {
    Role: ({ role }) => roleBadge(role),
    Issuer: ({ issuer }) => h("code", {}, issuer),
    Claims: ({ claims }) => Object.entries(claims).map(claimLine),
    Servers: ({ servers }) => servers?.join(", ") || "All",
    Actions: roles.isOperator && buttons,
  };
  const bindings = table(
    columns,
    item.roles ?? [],
    "No bindings. One gives a role to people or CI jobs by their tokens.",
  );
  if (!roles.isOperator) return card({ title: "Role bindings, set by the operator" }, bindings);
  return card({ title: "Role bindings", aside: button("New binding", () => edit(), "primary") }, bindings);
}
