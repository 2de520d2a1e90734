import { request } from "../api.js";
import { toast } from "../ui/feedback.js";
import { areaField, form, jsonField, listField, selectField } from "../ui/form.js";
import { card } from "../ui/page.js";
import { authField } from "./servers.js";

const READ_ONLY = ["name", "url", "created_at", "plugins"];

export function serverSettingsTab({ path, item, refresh }) {
  const fields = {
    auth: authField(item.auth),
    subscriptions: selectField(
      "Subscriptions",
      [
        [true, "Offered"],
        [false, "Not offered"],
      ],
      { value: item.subscriptions },
    ),
    instructions: areaField("Instructions", {
      value: item.instructions,
      hint: "For the model, ahead of the plugins'.",
    }),
    protocol_versions: listField("Protocol versions", { value: item.protocol_versions, hint: "None means all." }),
    filters: listField("Filters", { value: item.filters, hint: "Plugins that requests pass, in order." }),
    oauth: jsonField("OAuth", { value: item.oauth, hint: "The issuers to accept, and scopes that every token needs." }),
    rules: jsonField("Rules", {
      value: item.rules,
      hint: 'Like [{"groups": ["ops"], "tools": ["note_*"]}]. With none, every caller may use everything.',
    }),
  };
  async function onSubmit(values) {
    // PUT replaces, so a setting without a field is sent back as it came.
    const kept = Object.entries(item).filter(([name]) => !READ_ONLY.includes(name));
    await request("PUT", path, { ...Object.fromEntries(kept), ...values });
    await refresh();
    toast("Saved the settings.");
  }
  return card({ title: "Server settings" }, form({ fields, layout: "columns", submit: "Save", onSubmit }));
}
