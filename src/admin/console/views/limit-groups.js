// A tenant's limits, sorted by subject. The daemon says which limits there are and what they mean, so one that is
// not named here still shows, under "Other".

import { getSchemas } from "../api.js";
import { numberField } from "../ui/form.js";
import { count } from "../ui/format.js";
import { inBytes, inMilliseconds } from "../ui/units.js";

const GROUPS = {
  "Quotas and rates on all nodes together": [
    "calls_per_day",
    "calls_per_month",
    "cluster_requests_per_second",
    "cluster_principal_requests_per_second",
  ],
  "Calls on each node": [
    "weight",
    "calls_in_flight",
    "queued_calls",
    "requests_per_second",
    "principal_requests_per_second",
    "call_timeout_ms",
    "streams",
    "streams_per_principal",
  ],
  "Memory and storage": ["memory_bytes", "instance_memory_bytes", "stored_bytes", "catalog_bytes", "kv_bytes"],
  "How many it may have": [
    "servers",
    "plugins_per_server",
    "keys",
    "secrets",
    "tasks",
    "user_connections",
    "compilations",
  ],
  "Call records and usage": ["call_records", "call_record_days", "sampled_calls_per_million", "usage_rows"],
};

function quantityOf(name) {
  if (name.endsWith("_bytes")) return inBytes;
  if (name.endsWith("_ms")) return inMilliseconds;
  return { show: count, field: numberField };
}

/** A group has a `title` and `limits`. A limit has a `name`, a `meaning`, its `value` in force and a `quantity`. */
export async function limitGroups(effectiveLimits) {
  const { properties } = (await getSchemas()).Limits;
  const grouped = Object.values(GROUPS).flat();
  const others = Object.keys(effectiveLimits).filter((name) => !grouped.includes(name));
  const describe = (name) => ({
    name,
    meaning: properties[name]?.description ?? "",
    value: effectiveLimits[name],
    quantity: quantityOf(name),
  });
  const groups = Object.entries({ ...GROUPS, Other: others }).map(([title, names]) => ({
    title,
    limits: names.filter((name) => name in effectiveLimits).map(describe),
  }));
  return groups.filter(({ limits }) => limits.length > 0);
}
