import { get, segment } from "../api.js";
import { bytes, count, sum } from "../ui/format.js";
import { card, figures, link } from "../ui/page.js";
import { table } from "../ui/table.js";

export async function usageTab({ path, item }) {
  const usage = await get(`${path}/usage`);
  const columns = {
    Plugin: ({ server, plugin }) =>
      link(`${path}/servers/${segment(server)}/plugins/${segment(plugin)}`, `${server} / ${plugin}`),
    Calls: (each) => count(each.calls),
    Errors: (each) => count(each.errors),
    "CPU time": (each) => `${each.cpu_seconds.toFixed(2)} s`,
    "Key-value data": (each) => bytes(each.kv_bytes),
  };
  return [
    figures({
      Calls: count(sum(usage.plugins.map((each) => each.calls))),
      Stored: `${bytes(usage.stored_bytes)} of ${bytes(item.effective_limits.stored_bytes)}`,
      "Unfinished tasks": `${count(usage.unfinished_tasks)} of ${count(item.effective_limits.tasks)}`,
    }),
    card({ title: "By plugin, on all nodes" }, table(columns, usage.plugins, "No plugins yet.")),
  ];
}
