import { h } from "../ui/dom.js";
import { choiceFilter, textFilter, TIME_RANGE } from "../ui/filters.js";
import { bytes, digest, named, time } from "../ui/format.js";
import { card, page } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";

const SHOWN_SETTINGS = 4;

const TENANT_ACTIONS = [
  ["tenant", "Tenant: limits, policy, roles"],
  ["server", "Servers"],
  ["plugin", "Plugins"],
  ["key", "Keys"],
  ["secret", "Secrets"],
  ["task", "Tasks"],
  ["connection", "Connections"],
];
const ALL_ACTIONS = [...TENANT_ACTIONS, ["policy", "Default policy"], ["digest", "Blocked digests"]];

const isDigest = (value) => typeof value === "string" && /^sha256:[0-9a-f]{64}$/.test(value);

function subjectOf({ subject }) {
  const words = subject.split(/( )/).map((word) => (isDigest(word) ? digest(word) : word));
  return h("div", { class: "prose" }, words);
}

function valueOf(setting, value) {
  if (value === null) return h("i", {}, "not set");
  if (isDigest(value)) return digest(value);
  const isSize = setting.endsWith("_bytes") && value >= 1024;
  return [JSON.stringify(value), isSize && ` (${bytes(value)})`];
}

function difference({ setting, old: before, new: after }) {
  const values = [h("del", {}, valueOf(setting, before)), " → ", h("ins", {}, valueOf(setting, after))];
  return h("div", { class: "difference mono" }, h("b", {}, setting), " ", values);
}

function differences({ changes }) {
  if (!changes) return h("small", {}, "Not recorded");
  const lines = changes.map(difference);
  const further = lines.splice(SHOWN_SETTINGS);
  return [lines, further.length > 0 && h("details", {}, h("summary", {}, `${further.length} more`), further)];
}

/** One tenant's admin changes, or with an empty `path` everyone's. */
export async function auditTab({ path }) {
  const columns = {
    Time: (change) => time(change.time),
    Tenant: !path && ((change) => change.tenant),
    Actor: (change) => named(change.actor_name, change.actor),
    Action: (change) => [h("code", { class: "whole" }, change.action), subjectOf(change)],
    Values: differences,
  };
  const filters = {
    tenant: !path && textFilter("Tenant"),
    actor: textFilter("Actor", "Name or id"),
    action: choiceFilter("Action", path ? TENANT_ACTIONS : ALL_ACTIONS),
    ...TIME_RANGE,
  };
  const options = { search: "Any text", filters };
  const changes = await pagedTable(`${path}/audit`, columns, "Nothing has been changed yet.", options);
  return card({ title: "Admin changes, newest first" }, changes.node);
}

export const auditView = async (context) => page({ title: "Changes" }, await auditTab(context));
