import { getPage, segment } from "../api.js";
import { savePlugin } from "../settings.js";
import { toast } from "../ui/feedback.js";
import { form, readOnlyForm, selectField, suggestions, textField } from "../ui/form.js";
import { card } from "../ui/page.js";
import { grantFields, limitsField } from "./plugin-grants.js";

const ISOLATION = [
  ["plugin", "Reuse instances between calls"],
  ["call", "A new instance for each call"],
];

const LOOSE_ARGUMENTS = [
  [false, "Must match the schema"],
  [true, 'Also take "5" for 5, and JSON in a string'],
];

const MAX_SUGGESTIONS = 1000;

async function secretNames(tenant) {
  const { items } = await getPage(`/tenants/${segment(tenant)}/secrets`, MAX_SUGGESTIONS);
  return items.map(({ name }) => name);
}

function ownToolNames({ offers, settings }) {
  return offers.tools.slice(0, MAX_SUGGESTIONS).map((name) => name.slice(settings.prefix.length));
}

export async function pluginSettingsTab({ path, tenant, item, owner, may, refresh }) {
  const { settings } = item;
  const secrets = suggestions(may.manage ? await secretNames(tenant) : []);
  const tools = suggestions(["*", ...ownToolNames(item)]);
  const fields = {
    prefix: textField("Prefix", { value: settings.prefix, hint: "Put before the names of its tools and prompts." }),
    isolation: selectField("Isolation", ISOLATION, { value: settings.isolation }),
    loose_arguments: selectField("Arguments", LOOSE_ARGUMENTS, { value: settings.loose_arguments }),
    ...grantFields(settings, secrets.id),
    limits: limitsField(settings.limits, owner.effective_limits, tools.id),
  };
  async function onSubmit(values) {
    await savePlugin(path, item, values);
    await refresh();
    toast("Saved the settings.");
  }
  const options = { fields, layout: "columns", submit: "Save", reload: refresh, onSubmit };
  const body = may.manage ? form(options) : readOnlyForm(options);
  return card({ title: "Plugin settings" }, body, secrets.node, tools.node);
}
