import { getPage } from "../api.js";
import { poll } from "../poll.js";
import { h } from "../ui/dom.js";
import { badge, errorNotice, outlet } from "../ui/feedback.js";
import { time } from "../ui/format.js";
import { card, empty } from "../ui/page.js";
import { isInUse, redraw } from "../ui/redraw.js";

const KEPT_LINES = 1000;
const TONES = { debug: "plain", info: "info", notice: "info", warning: "warn" };

/** The lines of a call record have no time of their own. */
export function logLine({ time: at, level, message, source, trace_id: trace }) {
  const origin = h("span", { class: "muted" }, `  ${source}`, trace && `, trace ${trace}`);
  const text = h("span", { class: "prose" }, message, origin);
  return h("div", {}, at && time(at), h("span", { class: "level" }, badge(TONES[level] ?? "bad", level)), text);
}

export const logBox = (lines) =>
  h("div", { class: "log mono", role: "log", "aria-label": "Log lines", tabindex: 0 }, lines);

export function logsTab({ path, signal }) {
  const errors = outlet();
  const nothing = empty("The plugin has logged nothing.");
  const log = logBox([]);
  let after;

  function append(items) {
    // Someone who has scrolled up is reading.
    const wasAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
    nothing.hidden = true;
    log.append(...items.map(logLine));
    while (log.childElementCount > KEPT_LINES) log.firstElementChild.remove();
    if (wasAtEnd) log.scrollTop = log.scrollHeight;
  }

  async function follow() {
    const { items } = await getPage(`${path}/logs`, KEPT_LINES, after);
    redraw(errors);
    if (items.length === 0 || isInUse(log)) return;
    after = items.at(-1).number;
    append(items);
  }

  poll(signal, 2000, () => follow().catch((error) => redraw(errors, errorNotice(error))));
  const aside = h("small", {}, "New lines appear as they come, unless text is selected.");
  return card({ title: "Log", aside }, errors, nothing, log);
}
