import { getPage } from "../api.js";
import { poll } from "../poll.js";
import { h, put } from "../ui/dom.js";
import { badge, errorNotice, outlet } from "../ui/feedback.js";
import { time } from "../ui/format.js";
import { card, empty } from "../ui/page.js";

const KEPT_LINES = 1000;
const TONES = { debug: "plain", info: "info", notice: "info", warning: "warn" };

function line({ time: at, level, message, source, trace_id: trace }) {
  const origin = h("span", { class: "muted" }, `  ${source}`, trace && `, trace ${trace}`);
  const text = h("span", { class: "prose" }, message, origin);
  return h("div", {}, time(at), h("span", {}, badge(TONES[level] ?? "bad", level)), text);
}

export function logsTab({ path, signal }) {
  const log = h("div", { class: "log mono", role: "log", "aria-label": "Log lines", tabindex: 0, hidden: true });
  const [errors, nothing] = [outlet(), empty("The plugin has logged nothing.")];
  let after;

  async function follow() {
    const { items } = await getPage(`${path}/logs`, KEPT_LINES, after);
    put(errors);
    if (items.length === 0) return;
    after = items.at(-1).number;
    // Someone who has scrolled up is reading.
    const wasAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
    [log.hidden, nothing.hidden] = [false, true];
    log.append(...items.map(line));
    while (log.childElementCount > KEPT_LINES) log.firstElementChild.remove();
    if (wasAtEnd) log.scrollTop = log.scrollHeight;
  }

  poll(signal, 2000, () => follow().catch((error) => put(errors, errorNotice(error))));
  return card({ title: "Log", aside: h("small", {}, "New lines appear as they come.") }, errors, nothing, log);
}
