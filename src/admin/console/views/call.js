// One call record.

import { withQuery } from "../address.js";
import { find, segment } from "../api.js";
import { poll } from "../poll.js";
import { h, put } from "../ui/dom.js";
import { copyable, errorNotice, notice } from "../ui/feedback.js";
import { callerOf, milliseconds, time } from "../ui/format.js";
import { card, empty, facts, link, page, stack } from "../ui/page.js";
import { explain } from "./call-reasons.js";
import { logBox, logLine } from "./logs.js";

const MISSING =
  "There is no record with this id. One appears here about a second after its call, " +
  "and goes when it expires or newer ones take its place.";

const code = (text) => text && h("code", {}, text);

function reasonNotice(record) {
  const { tone, label, meaning } = explain(record);
  const detail = record.detail && h("p", { class: "prose mono" }, record.detail);
  return notice(tone, h("strong", {}, label), h("p", {}, meaning), detail);
}

function recordFacts(record, listPath) {
  const { tenant, server, plugin, version, principal, trace_id: trace } = record;
  const tenantPath = `/tenants/${segment(tenant)}`;
  const serverPath = `${tenantPath}/servers/${segment(server)}`;
  const othersOfPrincipal = principal && link(withQuery(listPath, { principal }), "Other calls of this principal");
  return facts({
    Id: copyable(record.id),
    Time: [time(record.time), " ", h("code", { class: "muted whole" }, record.time)],
    Took: milliseconds(record.duration_ms),
    Principal: [callerOf(record), othersOfPrincipal],
    Server: [link(tenantPath, tenant), " / ", link(serverPath, server)],
    Method: code(record.method),
    Tool: code(record.tool),
    Plugin: plugin && [link(`${serverPath}/plugins/${segment(plugin)}`, plugin), version && `, version ${version}`],
    Node: code(record.node),
    Outcome: code([record.outcome, record.reason].filter(Boolean).join(", ")),
    "The task ended as": record.task_status,
    Trace: trace && copyable(trace),
  });
}

function recordCards(record, listPath) {
  const lines = record.logs ?? [];
  const log = lines.length > 0 ? logBox(lines.map(logLine)) : empty("The plugin logged nothing during this call.");
  const aside = h("small", {}, "Arguments and results are never kept.");
  return [
    reasonNotice(record),
    card({ title: "Record", aside }, recordFacts(record, listPath)),
    card({ title: "Log lines" }, log),
  ];
}

export async function callView({ path, tenant, signal }) {
  const listPath = path.slice(0, path.lastIndexOf("/"));
  const body = stack();
  const found = new AbortController();

  async function look() {
    const record = await find(path, { signal });
    if (record) {
      found.abort();
      put(body, recordCards(record, listPath));
    } else if (!body.hasChildNodes()) {
      put(body, notice("warn", MISSING));
    }
  }

  await look();
  // A link from a call that has just failed is faster than its record.
  const waiting = AbortSignal.any([signal, found.signal]);
  poll(waiting, 2000, () => look().catch((error) => put(body, errorNotice(error))));
  return page({ title: "Call", path: tenant && path, aside: link(listPath, "All calls") }, body);
}
