// The overview's queues. Each node has its own, and the console sees those of the nodes that answer it.

import { WINDOW_MS } from "../live.js";
import { gauges, lineChart } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { second } from "../ui/format.js";
import { card } from "../ui/page.js";
import { liveArea, redraw } from "../ui/redraw.js";

const TONES = ["info", "violet", "good", "warn"];

/** The queues that have been deepest, since a node has too many to draw. */
function deepestQueues(samples) {
  const depth = (sample, name) => sample.queues.find((queue) => queue.name === name)?.depth ?? 0;
  const { queues } = samples.at(-1);
  return queues
    .map(({ name }) => ({ label: name, values: samples.map((sample) => depth(sample, name)) }))
    .sort((a, b) => Math.max(...b.values) - Math.max(...a.values))
    .slice(0, TONES.length)
    .sort((a, b) => a.label.localeCompare(b.label))
    .map((series, index) => ({ ...series, tone: TONES[index] }));
}

function queuePanels(samples) {
  const { time, queues } = samples.at(-1);
  const chart = lineChart({
    title: "Queue depth",
    span: WINDOW_MS,
    times: samples.map((sample) => sample.time),
    series: deepestQueues(samples),
    start: second(time - WINDOW_MS),
    end: second(time),
  });
  return [chart, gauges(queues.map(({ name, depth, capacity }) => ({ label: name, used: depth, limit: capacity })))];
}

/** It stays with one node until the reader picks another, or that node has not answered for a minute. */
export function queuesCard({ live, signal }) {
  const area = liveArea();
  let chosen;

  function nodeButton(node) {
    function onclick() {
      chosen = node;
      draw();
    }
    return h("button", { type: "button", "data-key": node, "aria-pressed": String(node === chosen), onclick }, node);
  }

  function draw() {
    const { samplesByNode, status } = live;
    if (!samplesByNode.has(chosen)) chosen = status.node;
    const nodes = [...samplesByNode.keys()].sort();
    const whose = status.tenant === null ? "Queues" : `${status.tenant}'s queue`;
    const aside = nodes.length > 1 && h("div", { class: "row toggles" }, nodes.map(nodeButton));
    redraw(area, card({ title: `${whose} on the node ${chosen}`, aside }, queuePanels(samplesByNode.get(chosen))));
  }

  live.addEventListener("sample", draw, { signal });
  draw();
  return area;
}
