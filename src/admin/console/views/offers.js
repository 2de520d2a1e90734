// The names of what a plugin offers.

import { h } from "../ui/dom.js";
import { badge } from "../ui/feedback.js";
import { counted } from "../ui/format.js";
import { longList } from "../ui/long-list.js";
import { card, row } from "../ui/page.js";

const NOUNS = {
  tools: "tool",
  prompts: "prompt",
  resources: "resource",
  resource_templates: "template",
  skills: "skill",
};

/** The lists that are not empty. */
function listsOf(offers) {
  const lists = Object.entries(NOUNS).map(([list, noun]) => ({ noun, names: offers[list] }));
  return lists.filter(({ names }) => names.length > 0);
}

export function offersSummary(offers) {
  const parts = listsOf(offers).map(({ noun, names }) => counted(names.length, noun));
  return [...parts, ...(offers.is_filter ? ["a filter"] : [])].join(", ") || "Nothing";
}

function namesNode({ noun, names }) {
  const draw = (shown) => row(shown.map((name) => badge("plain", name)));
  const list = longList(names, { step: 60, label: `Find a ${noun}`, draw });
  return h("div", { class: "offers" }, h("small", {}, counted(names.length, noun)), list);
}

export function offersCard({ offers, staged }) {
  const lists = listsOf(offers);
  const title = `What the ${staged ? "staged" : "active"} version offers`;
  return lists.length > 0 && card({ title }, lists.map(namesNode));
}
