import { WINDOW_MS } from "../live.js";
import { chart } from "../ui/chart.js";
import { h, put } from "../ui/dom.js";
import { badge, errorNotice, outlet } from "../ui/feedback.js";
import { compact, count, sum } from "../ui/format.js";
import { card, figures, page, stack } from "../ui/page.js";

const TRAFFIC = [
  { label: "Succeeded", tone: "good", outcomes: ["ok"] },
  { label: "Failed", tone: "bad", outcomes: ["tool_error", "error", "internal"] },
  { label: "Refused", tone: "warn", outcomes: ["limited", "unavailable"] },
  { label: "Denied", tone: "violet", outcomes: ["denied"] },
  { label: "Cancelled", tone: "plain", outcomes: ["cancelled"] },
];
const QUEUE_TONES = ["info", "violet", "good", "warn"];

function trafficSeries(samples) {
  const rate = (sample, outcomes) => sum(outcomes.map((outcome) => sample.rates[outcome] ?? 0));
  return TRAFFIC.map(({ outcomes, ...look }) => ({ ...look, values: samples.map((each) => rate(each, outcomes)) }));
}

/** The queues that have been deepest, since a node has too many to draw. */
function queueSeries(samples, queues) {
  const depth = (sample, name) => sample.queues.find((queue) => queue.name === name)?.depth ?? 0;
  return queues
    .map(({ name }) => ({ label: name, values: samples.map((sample) => depth(sample, name)) }))
    .sort((a, b) => Math.max(0, ...b.values) - Math.max(0, ...a.values))
    .slice(0, QUEUE_TONES.length)
    .sort((a, b) => a.label.localeCompare(b.label))
    .map((series, index) => ({ ...series, tone: QUEUE_TONES[index] }));
}

function queueBar({ name, depth, capacity }) {
  const share = Math.min(1, depth / Math.max(capacity, 1));
  const level = h("div", { class: share >= 0.8 ? "bad" : share >= 0.5 ? "warn" : "info" });
  level.style.width = `${share * 100}%`;
  const meter = { role: "meter", "aria-label": name, "aria-valuenow": depth, "aria-valuemax": capacity };
  const label = h("div", { class: "spread" }, name, h("small", {}, `${count(depth)} / ${count(capacity)}`));
  return h("div", {}, label, h("div", { class: "bar", ...meter }, level));
}

function panels({ samples, status }) {
  const traffic = trafficSeries(samples);
  const latest = (series) => series.values.at(-1) ?? 0;
  const times = samples.map((sample) => sample.time);
  const plot = (title, series) => card({ title }, chart({ title, span: WINDOW_MS, times, series }));
  return [
    figures({
      "Requests a second": compact(sum(traffic.map(latest))),
      "Refused a second": compact(latest(traffic.find(({ label }) => label === "Refused"))),
      "Waiting in queues": count(sum(status.queues.map((queue) => queue.depth))),
      "Answered since start": count(sum(Object.values(status.requests))),
    }),
    h(
      "div",
      { class: "columns" },
      plot("Traffic, in requests a second", traffic),
      plot("Queue depth", queueSeries(samples, status.queues)),
    ),
    card({ title: "Queues" }, h("div", { class: "queues" }, status.queues.map(queueBar))),
  ];
}

export function overviewView({ live, signal }) {
  const [health, errors, body] = [h("span"), outlet(), stack()];
  function draw() {
    const store = live.status.store_is_up ? badge("good", "Store is up") : badge("bad", "Store is down");
    put(health, live.error ? badge("bad", "Not live") : store);
    // An alert that is redrawn is read aloud again.
    if (Boolean(live.error) !== errors.hasChildNodes()) put(errors, live.error && errorNotice(live.error));
    put(body, panels(live));
  }
  live.addEventListener("sample", draw, { signal });
  draw();
  const scope = live.status.tenant === null ? "All tenants, on this node" : `${live.status.tenant}, on this node`;
  return page({ title: "Overview", aside: [h("span", { class: "muted" }, scope), health] }, errors, body);
}
