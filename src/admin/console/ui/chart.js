import { h, svg } from "./dom.js";
import { compact } from "./format.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [480, 190, 38, 8, 168];

/** The lowest round number at or above `value` whose quarters are round too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 4)));
  return [1, 2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= Math.max(value, 4));
}

/** The last `span` ms. Each series has a `label`, a `tone` and `values`, one for each of `times`. */
export function chart({ title, span, times, series, unit = "" }) {
  const top = ceiling(Math.max(0, ...series.flatMap(({ values }) => values)));
  const x = (index) => (WIDTH - ((times.at(-1) - times[index]) / span) * (WIDTH - LEFT)).toFixed(1);
  const y = (value) => (BOTTOM - (value / top) * (BOTTOM - TOP)).toFixed(1);

  const grid = [0, 1, 2, 3, 4]
    .map((step) => (top * step) / 4)
    .map((value) => [
      svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 6, y: y(value), dy: 4, "text-anchor": "end" }, compact(value) + unit),
    ]);
  const axis = [
    svg("text", { x: LEFT, y: HEIGHT - 4 }, `${span / 1000} s ago`),
    svg("text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end" }, "now"),
  ];
  const lines = series
    .filter(({ values }) => values.length > 1)
    .reverse()
    .map(({ tone, values }) => {
      const points = values.map((value, index) => `${x(index)},${y(value)}`).join(" ");
      const area = svg("polygon", { points: `${x(0)},${BOTTOM} ${points} ${WIDTH},${BOTTOM}` });
      return svg("g", { class: tone }, area, svg("polyline", { points }));
    });
  const legend = series.map(({ label, tone, values }) =>
    h("span", { class: tone }, `${label} `, h("b", {}, compact(values.at(-1) ?? 0) + unit)),
  );
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    grid,
    axis,
    lines,
  );
  return h("figure", { class: "chart" }, picture, h("figcaption", { class: "row" }, legend));
}
