import { get, segment } from "../api.js";
import { gauges } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { bytes, count, seconds, time } from "../ui/format.js";
import { card, link, page } from "../ui/page.js";
import { numeric, table } from "../ui/table.js";
import { reportCard } from "./usage-report.js";

const QUOTA_LABELS = { calls_per_day: "Calls today", calls_per_month: "Calls this month" };

function quotaGauge({ name, limit, used, resets_at: resetsAt }) {
  return { label: QUOTA_LABELS[name] ?? name, used, limit, note: ["Until ", time(resetsAt)] };
}

function quotasCard(usage, limits) {
  const all = [
    ...usage.quotas.map(quotaGauge),
    { label: "Stored", used: usage.stored_bytes, limit: limits.stored_bytes, show: bytes },
    { label: "Unfinished tasks", used: usage.unfinished_tasks, limit: limits.tasks },
  ];
  const aside = usage.quotas.length === 0 && h("small", {}, "Calls have no daily or monthly quota.");
  return card({ title: "Quotas", aside }, gauges(all));
}

function pluginsCard(path, plugins) {
  const columns = {
    Plugin: ({ server, plugin }) =>
      link(`${path}/servers/${segment(server)}/plugins/${segment(plugin)}`, `${server} / ${plugin}`),
    Calls: numeric((each) => count(each.calls)),
    Failed: numeric((each) => count(each.errors)),
    "CPU time": numeric((each) => seconds(each.cpu_seconds)),
    "Key-value data": numeric((each) => bytes(each.kv_bytes)),
  };
  return card({ title: "Each plugin since it was added" }, table(columns, plugins, "No plugins yet."));
}

export async function usageTab({ path, item }) {
  const [usage, report] = await Promise.all([get(`${path}/usage`), reportCard(path, item.name)]);
  return [quotasCard(usage, item.effective_limits), report, pluginsCard(path, usage.plugins)];
}

export const usageView = async () => page({ title: "Usage" }, await reportCard(""));
