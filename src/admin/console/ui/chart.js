// Charts and gauges. A series has a `label`, a `tone` and `values`.

import { h, svg } from "./dom.js";
import { compact, count, sum } from "./format.js";

const TOP = 8;
const BOTTOM = 148;
const HEIGHT = 170;

/** The lowest round number at or above `value` whose quarters are round too. */
function ceiling(value) {
  const least = Math.max(value, 4);
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= least);
}

/** The marks are drawn in a square of 100 by 100, which is stretched. The text around it is not. */
function frame({ title, top, start, end, legend }, marks) {
  const scale = [0, 1, 2, 3, 4].map((quarter) => {
    const y = BOTTOM - (quarter / 4) * (BOTTOM - TOP);
    const label = svg("text", { x: -6, y, dy: 4, "text-anchor": "end" }, compact((top * quarter) / 4));
    return [svg("line", { x1: 0, x2: "100%", y1: y, y2: y }), label];
  });
  const plot = svg("svg", { y: TOP, height: BOTTOM - TOP, viewBox: "0 0 100 100", preserveAspectRatio: "none" }, marks);
  const times = [
    svg("text", { x: 0, y: HEIGHT - 4 }, start),
    svg("text", { x: "100%", y: HEIGHT - 4, "text-anchor": "end" }, end),
  ];
  const picture = svg("svg", { height: HEIGHT, role: "img", "aria-label": title }, scale, plot, times);
  return h("figure", { class: "chart" }, picture, h("figcaption", { class: "row" }, legend));
}

const legendEntry = ({ label, tone }, value) => h("span", { class: tone }, `${label} `, h("b", {}, count(value)));

/** The `span` ms that end with the last of `times`. The legend has each series' latest value. */
export function lineChart({ title, span, times, series, start, end }) {
  const top = ceiling(Math.max(0, ...series.flatMap(({ values }) => values)));
  const x = (index) => 100 - ((times.at(-1) - times[index]) / span) * 100;
  const y = (value) => 100 - (value / top) * 100;
  const lines = series.map(({ tone, values }) => {
    const points = values.map((value, index) => `${x(index)},${y(value)}`);
    return svg("polyline", { class: tone, points: points.join(" ") });
  });
  const legend = series.map((each) => legendEntry(each, each.values.at(-1)));
  return frame({ title, top, start, end, legend }, lines);
}

/** One stacked bar for each of `labels`. The legend has each series' total. */
export function barChart({ title, labels, series }) {
  const totals = labels.map((_, index) => sum(series.map(({ values }) => values[index])));
  const top = ceiling(Math.max(...totals));
  const slot = 100 / labels.length;
  function bar(label, index) {
    let y = 100;
    const parts = series.map(({ tone, values }) => {
      const height = (values[index] / top) * 100;
      y -= height;
      return svg("rect", { class: tone, x: (index + 0.1) * slot, width: 0.8 * slot, y, height });
    });
    const figures = series.map((each) => `${each.label}: ${count(each.values[index])}`);
    return svg("g", {}, svg("title", {}, [label, ...figures].join("\n")), parts);
  }
  const legend = series.map((each) => legendEntry(each, sum(each.values)));
  return frame({ title, top, start: labels[0], end: labels.at(-1), legend }, labels.map(bar));
}

function toneOf(share) {
  if (share >= 0.8) return "bad";
  return share >= 0.5 ? "warn" : "info";
}

/** How much of `limit` is used. A little of a large limit still shows. */
function gauge({ label, used, limit, show = count, note }) {
  const share = Math.min(1, used / Math.max(limit, 1));
  const percent = used > 0 ? Math.max(2, share * 100) : 0;
  const level = svg("rect", { class: toneOf(share), width: `${percent}%`, height: "100%" });
  const meter = { role: "meter", "aria-label": label, "aria-valuenow": used, "aria-valuemax": limit };
  const heading = h("div", { class: "spread" }, label, h("small", {}, `${show(used)} of ${show(limit)}`));
  return h("div", {}, heading, svg("svg", { class: "bar", ...meter }, level), note && h("small", {}, note));
}

export const gauges = (all) => h("div", { class: "gauges" }, all.map(gauge));
