// The search for call records: of all tenants, of one, or of one server.

import { find, segment } from "../api.js";
import { h } from "../ui/dom.js";
import { choiceFilter, textFilter, TIME_RANGE } from "../ui/filters.js";
import { callerOf, milliseconds, time } from "../ui/format.js";
import { List } from "../ui/list.js";
import { button, card, link, page } from "../ui/page.js";
import { numeric, readPage, table } from "../ui/table.js";
import { REASON_CHOICES, reasonBadge } from "./call-reasons.js";

/** A call's id is shorter, and a task's longer. */
const TRACE_ID = /^[0-9a-f]{32}$/;

function columnsFor({ tenant, server }, pathOf) {
  const place = (record) => (tenant ? record.server : `${record.tenant} / ${record.server}`);
  return {
    Time: (record) => link(pathOf(record.id), time(record.time)),
    Server: !server && place,
    Tool: ({ tool, method }) => method && h("code", {}, tool ?? method),
    Principal: callerOf,
    Reason: (record) => [reasonBadge(record), h("small", { class: "excerpt" }, record.detail)],
    Took: numeric((record) => milliseconds(record.duration_ms)),
  };
}

const filtersFor = ({ tenant, server }) => ({
  id: textFilter("Call or trace id"),
  principal: textFilter("Principal", "Name or id"),
  ...TIME_RANGE,
  tenant: !tenant && textFilter("Tenant"),
  server: !server && textFilter("Server"),
  tool: textFilter("Tool"),
  reason: choiceFilter("Reason", REASON_CHOICES),
});

export async function callsTab(context) {
  const { tenant, server } = context;
  const path = tenant ? `/tenants/${segment(tenant)}/calls` : "/calls";
  const pathOf = (id) => `${path}/${segment(id)}`;

  // An id finds its records whatever the other filters say.
  async function read({ id, ...filters }, after, signal) {
    if (!id) return readPage(path, { server, ...filters }, after, signal);
    if (TRACE_ID.test(id)) return readPage(path, { trace_id: id }, after, signal);
    const record = await find(pathOf(id), { signal });
    return { items: record ? [record] : [] };
  }

  const columns = columnsFor(context, pathOf);
  const list = new List({
    filters: filtersFor(context),
    read,
    draw: ({ items }, emptyText) => table(columns, items, emptyText),
    whenEmpty: "No call has failed or been refused lately.",
  });
  await list.reload();
  return card({ title: "Recorded calls", aside: button("Refresh", list.reload) }, list.node);
}

export const callsView = async (context) => page({ title: "Calls" }, await callsTab(context));
