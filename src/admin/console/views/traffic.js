// The overview's figures for the whole cluster.

import { withQuery } from "../address.js";
import { segment } from "../api.js";
import { barChart } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { count, minute, sum, time } from "../ui/format.js";
import { card, figures, link } from "../ui/page.js";
import { numeric, table } from "../ui/table.js";

/** The period by which the API ranks tenants. */
const RECENT_MINUTES = 5;

const SERIES = [
  // A task can fail in a later minute than that of its call.
  { label: "Succeeded", tone: "good", valueOf: ({ calls, errors }) => Math.max(0, calls - errors) },
  { label: "Failed", tone: "bad", valueOf: ({ errors }) => errors },
  { label: "Refused", tone: "warn", valueOf: ({ refused }) => refused },
];

function recentFigures(minutes) {
  const recent = minutes.slice(-RECENT_MINUTES);
  const total = (name) => sum(recent.map((each) => each[name]));
  const period = `last ${RECENT_MINUTES} min`;
  return figures({
    [`Calls, ${period}`]: count(total("calls")),
    [`Failed, ${period}`]: count(total("errors")),
    [`Refused, ${period}`]: count(total("refused")),
    "Calls this minute": count(minutes.at(-1).calls),
  });
}

function chartCard(path, minutes) {
  const title = "Traffic by minute";
  const labels = minutes.map((each) => minute(each.time));
  const series = SERIES.map(({ label, tone, valueOf }) => ({ label, tone, values: minutes.map(valueOf) }));
  const failures = link(withQuery(`${path}/calls`, { from: minutes[0].time }), "Why calls failed");
  return card({ title, aside: failures }, barChart({ title, labels, series }));
}

/** `tab` is where a tenant's name leads. */
function rankingCard({ title, tenants, tab, whenEmpty }) {
  const columns = {
    Tenant: ({ tenant }) => link(`/tenants/${segment(tenant)}/${tab}`, tenant),
    Calls: numeric(({ calls }) => count(calls)),
    Failed: numeric(({ errors }) => count(errors)),
    Refused: numeric(({ refused }) => count(refused)),
  };
  const ranking = table(columns, tenants, whenEmpty, { keyOf: ({ tenant }) => tenant, isNarrow: true });
  return card({ title, aside: h("small", {}, `Last ${RECENT_MINUTES} minutes`) }, ranking);
}

function rankings({ busiest, most_refused: mostRefused }) {
  return h(
    "div",
    { class: "columns" },
    rankingCard({ title: "Busiest tenants", tenants: busiest, tab: "usage", whenEmpty: "No calls." }),
    rankingCard({ title: "Most refused tenants", tenants: mostRefused, tab: "calls", whenEmpty: "No refusals." }),
  );
}

function nodesCard(nodes) {
  const columns = {
    Node: (node) => h("code", {}, node.name),
    Version: (node) => node.version,
    Started: (node) => time(node.started_at),
    "Last seen": (node) => time(node.seen_at),
  };
  return card({ title: "Nodes" }, table(columns, nodes, "No node has reported yet.", { keyOf: (node) => node.name }));
}

/** Only the traffic of all tenants, whose `path` is empty, comes with rankings and nodes. */
export function trafficPanels(path, traffic) {
  const { minutes, nodes } = traffic;
  return [recentFigures(minutes), chartCard(path, minutes), !path && [rankings(traffic), nodesCard(nodes)]];
}
