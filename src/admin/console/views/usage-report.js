// Usage in a period, added up as the reader chooses.

import { withQuery } from "../address.js";
import { get } from "../api.js";
import { h, put } from "../ui/dom.js";
import { errorNotice, outlet } from "../ui/feedback.js";
import { choiceFilter, dateFilter, textFilter } from "../ui/filters.js";
import { bytes, callerOf, count, seconds } from "../ui/format.js";
import { List, PAGE_SIZE } from "../ui/list.js";
import { button, card, figures } from "../ui/page.js";
import { numeric, table } from "../ui/table.js";

/** The first of each is the default. */
const TENANT_GROUPINGS = ["day", "server", "server,tool", "principal", "server,principal", "day,server,tool,principal"];
const CLUSTER_GROUPINGS = ["tenant", "day", "tenant,day", "tenant,server", "tenant,server,tool", "tenant,principal"];

const GROUPS = {
  tenant: ["Tenant", (row) => row.tenant],
  day: ["Day", (row) => row.day],
  server: ["Server", (row) => row.server],
  tool: ["Tool", (row) => (row.tool ? h("code", {}, row.tool) : h("span", { class: "muted" }, "None"))],
  principal: ["Principal", callerOf],
};

const FIGURES = [
  { name: "calls", label: "Calls", show: count },
  { name: "errors", label: "Failed", show: count },
  { name: "refused", label: "Refused", show: count },
  { name: "cpu_seconds", label: "CPU time", show: seconds },
  { name: "bytes_in", label: "Data in", show: bytes },
  { name: "bytes_out", label: "Data out", show: bytes },
];

function filtersFor(tenant, [usual, ...others]) {
  const today = new Date().toISOString().slice(0, "2000-01-01".length);
  const inWords = (grouping) => grouping.replaceAll(",", ", ");
  const groupings = others.map((grouping) => [grouping, inWords(grouping)]);
  const orders = FIGURES.map(({ name, label }) => [name, `${label}, most first`]);
  return {
    from: dateFilter("First day (UTC)", today.replace(/\d+$/, "01")),
    to: dateFilter("Last day (UTC)", today),
    by: choiceFilter("Group by", groupings, inWords(usual)),
    sort: choiceFilter("Order", orders, "By name or day"),
    tenant: !tenant && textFilter("Tenant"),
    server: textFilter("Server"),
    tool: textFilter("Tool"),
    principal: textFilter("Principal"),
  };
}

function drawReport({ items, total, by }) {
  const groups = by.split(",").map((name) => GROUPS[name]);
  const amounts = FIGURES.map(({ name, label, show }) => [label, numeric((row) => show(row[name]))]);
  const totals = FIGURES.map(({ name, label, show }) => [label, show(total[name])]);
  return [
    figures(Object.fromEntries(totals)),
    table(Object.fromEntries([...groups, ...amounts]), items, "No usage in this period matches."),
  ];
}

function save(file, name) {
  const url = URL.createObjectURL(file);
  h("a", { href: url, download: name }).click();
  // The browser reads it after the click has returned.
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** The report of the tenant at `path`, or with an empty `path` that of all tenants. */
export async function reportCard(path, tenant) {
  const groupings = tenant ? TENANT_GROUPINGS : CLUSTER_GROUPINGS;
  const queryOf = (values) => ({ ...values, by: values.by || groupings[0], sort: null });
  const urlOf = (query) => withQuery(`${path}/usage/report`, query);
  const errors = outlet();
  let latest = {};

  // A report comes whole, so its pages and orders need no further request.
  async function read(values, after, signal) {
    const query = queryOf(values);
    const url = urlOf(query);
    if (url !== latest.url) latest = { url, report: await get(url, { signal }) };
    const { items, total } = latest.report;
    const rows = values.sort ? items.toSorted((a, b) => b[values.sort] - a[values.sort]) : items;
    const start = Number(after) || 0;
    const end = start + PAGE_SIZE;
    return { items: rows.slice(start, end), next: end < rows.length && String(end), total, by: query.by };
  }

  async function download() {
    const query = { ...queryOf(list.values), format: "csv" };
    const name = ["usage", tenant, query.from, query.to].filter(Boolean).join("-");
    put(errors);
    try {
      save(await get(urlOf(query), { asBlob: true }), `${name}.csv`);
    } catch (error) {
      put(errors, errorNotice(error));
    }
  }

  const list = new List({ filters: filtersFor(tenant, groupings), read, draw: drawReport });
  await list.reload();
  return card({ title: "Calls on all nodes", aside: button("Download CSV", download) }, errors, list.node);
}
