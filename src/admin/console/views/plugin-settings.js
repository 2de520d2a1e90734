import { getPage, segment } from "../api.js";
import { savePlugin } from "../settings.js";
import { toast } from "../ui/feedback.js";
import { form, groupField, readOnlyForm, selectField, suggestions, textField } from "../ui/form.js";
import { card } from "../ui/page.js";
import { inSeconds } from "../ui/units.js";
import { grantFields, limitsField } from "./plugin-grants.js";
import { DEFAULT_REFRESH_SECONDS } from "./source.js";

const ISOLATION = [
  ["plugin", "Reuse instances between calls"],
  ["call", "A new instance for each call"],
];

const LOOSE_ARGUMENTS = [
  [false, "Must match the schema"],
  [true, 'Also take "5" for 5, and JSON in a string'],
];

const HOLD = [
  [false, "Become active at once"],
  [true, "Wait for approval"],
];

const MAX_SUGGESTIONS = 1000;

async function secretNames(tenant) {
  const { items } = await getPage(`/tenants/${segment(tenant)}/secrets`, MAX_SUGGESTIONS);
  return items.map(({ name }) => name);
}

function ownToolNames({ offers, settings }) {
  return offers.tools.slice(0, MAX_SUGGESTIONS).map((name) => name.slice(settings.prefix.length));
}

function refreshField({ every_seconds: seconds, hold } = {}) {
  const fields = {
    every_seconds: inSeconds.field("Read every", {
      value: seconds,
      placeholder: `Default: ${inSeconds.show(DEFAULT_REFRESH_SECONDS)}`,
      hint: "At least 5 s, or 0 for never.",
    }),
    hold: selectField("Changes", HOLD, { value: hold }),
  };
  const hint = "berth reads a remote server's catalog again, and each change is a version.";
  return groupField("Refresh", fields, { hint });
}

/** A plugin without a version may yet get a live source. */
const canRefresh = ({ source, version, settings }) => source?.live || version === null || "refresh" in settings;

export async function pluginSettingsTab({ path, tenant, item, owner, may, refresh }) {
  const { settings } = item;
  const secrets = suggestions(may.manage ? await secretNames(tenant) : []);
  const tools = suggestions(["*", ...ownToolNames(item)]);
  const fields = {
    prefix: textField("Prefix", { value: settings.prefix, hint: "Put before the names of its tools and prompts." }),
    isolation: selectField("Isolation", ISOLATION, { value: settings.isolation }),
    loose_arguments: selectField("Arguments", LOOSE_ARGUMENTS, { value: settings.loose_arguments }),
    ...grantFields(settings, secrets.id),
    ...(canRefresh(item) && { refresh: refreshField(settings.refresh) }),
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
