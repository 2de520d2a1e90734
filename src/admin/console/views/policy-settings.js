// A policy's settings, as a form and as a table. An empty list permits nothing, and so differs from an unset one.

import { h } from "../ui/dom.js";
import { checksField, form, listField, optionalField } from "../ui/form.js";
import { duration } from "../ui/format.js";
import { facts } from "../ui/page.js";
import { inSeconds } from "../ui/units.js";

const MODES = [
  ["key", "API keys"],
  ["oauth", "OAuth tokens"],
  ["none", "Open to anyone"],
];

const list = (hint) => (label, value) => listField(label, { value, hint, placeholder: "None at all" });

/** `unset` says what holds without the setting. */
const SETTINGS = {
  auth: {
    label: "Access modes",
    unset: "All",
    field: (label, value) => checksField(label, MODES, { value }),
    show: (modes) => MODES.filter(([mode]) => modes.includes(mode)).map(([, text]) => text),
  },
  issuers: { label: "Issuers", unset: "All", field: list("For callers' tokens. * stands for any text.") },
  audiences: { label: "Audiences", unset: "All", field: list("Besides a server's URL. * stands for any text.") },
  allowed_hosts: {
    label: "Allowed hosts",
    unset: "All",
    field: list("Plugins may be granted origins within these, like https://*.example.com."),
  },
  private_networks: { label: "Private networks", unset: "None", field: list("Opened to plugins, like 10.20.0.0/16.") },
  filters: {
    label: "Filters",
    unset: "None",
    field: list("Plugins of another tenant that every call passes, as TENANT/SERVER/PLUGIN."),
  },
  share_with: {
    label: "Share with",
    unset: "All",
    field: list("The other tenants that servers may be shared with. * stands for any text."),
  },
  max_key_lifetime_seconds: {
    label: "Longest life of a key",
    unset: "No limit",
    field: (label, value) => inSeconds.field(label, { value, required: true, hint: "Like 12 h or 90 days." }),
    show: (seconds) => [duration(seconds)],
  },
};

function describe({ unset, show = (entries) => entries }, value) {
  return value === undefined ? unset : show(value).join(", ") || "None";
}

/** `defaults` is the default policy, if `policy` is a tenant's. `onSubmit` gets an unset setting as `undefined`. */
export function policyForm({ policy, defaults, reload, onSubmit }) {
  const fields = Object.entries(SETTINGS).map(([name, setting]) => {
    const otherwise = `${defaults ? "The default" : "Not set"}: ${describe(setting, defaults?.[name])}`;
    const field = setting.field(setting.label, policy[name] ?? defaults?.[name]);
    return [name, optionalField(setting.label, field, { isSet: name in policy, otherwise })];
  });
  return form({ fields: Object.fromEntries(fields), layout: "columns", submit: "Save", reload, onSubmit });
}

/** With a tenant's `own` policy, it says where each setting comes from. */
export function policyFacts(policy, own) {
  const entries = Object.entries(SETTINGS).map(([name, setting]) => {
    const source = own && name in policy && h("small", {}, name in own ? " (its own)" : " (the default)");
    return [setting.label, [describe(setting, policy[name]), source]];
  });
  return facts(Object.fromEntries(entries));
}
