import { getSchemas } from "../api.js";
import { saveServer } from "../settings.js";
import { toast } from "../ui/feedback.js";
import { areaField, checksField, form, readOnlyForm, selectField, showWhen } from "../ui/form.js";
import { card } from "../ui/page.js";
import { checkNewFilters, filtersField } from "./server-filters.js";
import { mergeOauth, oauthField } from "./server-oauth.js";
import { rulesField } from "./server-rules.js";
import { directoryField, mountsField, sharesField } from "./server-sharing.js";
import { authField } from "./servers.js";

const SUBSCRIPTIONS = [
  [true, "Offered"],
  [false, "Not offered"],
];

const TOOL_SEARCH = [
  [false, "Off: list every tool"],
  [true, "On: list search_tools and call_tool"],
];

async function versionsField(value) {
  const options = (await getSchemas()).Version.enum.map((version) => [version, version]);
  return checksField("Protocol versions", options, { value, hint: "No tick means all." });
}

export async function serverSettingsTab({ path, item, owner, may, refresh }) {
  const [versions, filters] = await Promise.all([
    versionsField(item.protocol_versions),
    filtersField(path, item.filters),
  ]);
  const fields = {
    auth: authField(owner, item.auth),
    subscriptions: selectField("Subscriptions", SUBSCRIPTIONS, { value: item.subscriptions }),
    protocol_versions: versions,
    instructions: areaField("Instructions", {
      value: item.instructions,
      hint: "For the model, ahead of the plugins'.",
    }),
    tool_search: selectField("Tool search", TOOL_SEARCH, {
      value: item.tool_search,
      hint: "With hundreds of tools, a model finds the ones it needs and reads only those.",
    }),
    rules: rulesField(item.rules),
    filters,
    mounts: mountsField(item.mounts),
    shares: sharesField(item.shares),
    directory: directoryField(item.directory),
    oauth: oauthField(item.oauth),
  };
  showWhen(fields.auth, (auth) => ["oauth", "key_or_oauth"].includes(auth), fields.oauth);
  async function onSubmit({ oauth, ...values }) {
    await checkNewFilters(path, item.filters, values.filters);
    await saveServer(path, item, { ...values, oauth: mergeOauth(item.oauth, oauth) });
    await refresh();
    toast("Saved the settings.");
  }
  const options = { fields, layout: "columns", submit: "Save", reload: refresh, onSubmit };
  return card({ title: "Server settings" }, may.manage ? form(options) : readOnlyForm(options));
}
