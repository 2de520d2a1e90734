// The warnings of a server or a plugin. An OpenAPI document can bring hundreds.

import { h } from "./dom.js";
import { badge, notice } from "./feedback.js";
import { counted } from "./format.js";
import { longList } from "./long-list.js";

const ALWAYS_SHOWN = 3;

export const warningsBadge = ({ warnings }) =>
  warnings.length > 0 && badge("warn", counted(warnings.length, "warning"));

function allWarnings(warnings) {
  const line = (warning) => h("li", { class: "prose" }, warning);
  const list = longList(warnings, { step: 25, label: "Find a warning", draw: (shown) => h("ul", {}, shown.map(line)) });
  return notice("warn", h("details", {}, h("summary", {}, `All ${counted(warnings.length, "warning")}`), list));
}

export function warningNotices({ warnings }) {
  if (warnings.length === 0) return null;
  const first = warnings.slice(0, ALWAYS_SHOWN).map((warning) => notice("warn prose", warning));
  const all = warnings.length > ALWAYS_SHOWN && allWarnings(warnings);
  return h("section", { class: "stack warnings", "aria-label": "Warnings" }, first, all);
}
