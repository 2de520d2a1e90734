// The fields for what a plugin is given, and for its limits.

import { groupField, listField, numberField, textField } from "../ui/form.js";
import { lineField, pairsField, rowsField } from "../ui/rows.js";
import { inBytes, inMilliseconds } from "../ui/units.js";

/** `list` suggests the names of the tenant's secrets. One that is not set yet may be named too. */
const secretField = (value, list) => textField("Secret", { value, required: true, class: "mono", list });

function secretHeaderField({ secret, origin, header = "Authorization", prefix = "Bearer " } = {}, list) {
  return lineField({
    secret: secretField(secret, list),
    origin: textField("Origin", {
      value: origin,
      required: true,
      class: "mono",
      placeholder: "https://api.example.com",
    }),
    header: textField("Header", { value: header, required: true, class: "mono" }),
    prefix: textField("Before the secret", { value: prefix, keepsSpaces: true, class: "mono" }),
  });
}

export function grantFields(settings, secretList) {
  return {
    allowed_hosts: listField("Allowed hosts", {
      value: settings.allowed_hosts,
      hint: "Origins that it may call, like https://*.example.com.",
    }),
    config: pairsField("Config", {
      value: settings.config,
      noun: "config value",
      hint: "Text that it can read, also as environment variables. Whoever can see this page can too.",
    }),
    secrets: rowsField("Secrets", {
      value: settings.secrets,
      entryField: (name) => secretField(name, secretList),
      noun: "secret",
      hint: "The tenant's secrets that it may read.",
    }),
    secret_headers: rowsField("Secret headers", {
      value: settings.secret_headers,
      entryField: (header) => secretHeaderField(header, secretList),
      noun: "secret header",
      hint: "Secrets that berth adds to its requests for one of the allowed hosts, and that it never sees.",
    }),
  };
}

/** `ceilings` are the tenant's limits, and `toolList` suggests the plugin's own names for its tools. */
export function limitsField(limits, ceilings, toolList) {
  const placeholder = (ceiling) => `The tenant's: ${ceiling}`;
  const fields = {
    timeout_ms: inMilliseconds.field("Time of a call", {
      value: limits.timeout_ms,
      placeholder: placeholder(inMilliseconds.show(ceilings.call_timeout_ms)),
    }),
    memory_bytes: inBytes.field("Memory of an instance", {
      value: limits.memory_bytes,
      placeholder: placeholder(inBytes.show(ceilings.instance_memory_bytes)),
    }),
    tool_calls_per_second: pairsField("Rates of tools", {
      value: limits.tool_calls_per_second,
      noun: "rate",
      labels: ["Tool", "Calls a second"],
      valueField: (label, value) => numberField(label, { value, required: true, max: 2 ** 32 - 1, class: "mono" }),
      list: toolList,
      hint: "On each node. Name a tool without the prefix; * is for each tool that is not named.",
    }),
  };
  return groupField("Limits", fields, { hint: "They can only be lower than the tenant's." });
}
