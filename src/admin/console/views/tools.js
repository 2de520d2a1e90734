// A server's tools: a list to search, beside the chosen one.

import { withQuery } from "../address.js";
import { getAll, getPage } from "../api.js";
import { h, put } from "../ui/dom.js";
import { badge } from "../ui/feedback.js";
import { oneOfFilter, textFilter } from "../ui/filters.js";
import { List } from "../ui/list.js";
import { card, empty, stack } from "../ui/page.js";
import { schemaDetails } from "./tool-arguments.js";
import { toolCall } from "./tool-call.js";

const PAGE_SIZE = 100;

const HINTS = [
  ["readOnlyHint", "good", "read-only"],
  ["idempotentHint", "info", "idempotent"],
  ["destructiveHint", "bad", "destructive"],
];

/** One plugin of a server at most has a staged version. Without one there is nothing to choose. */
async function trackFilter(path) {
  const plugin = (await getAll(`${path}/plugins`)).find(({ staged }) => staged);
  if (!plugin) return false;
  return oneOfFilter(`Version of ${plugin.name}`, [
    ["active", plugin.version ? `v${plugin.version}, active` : "None is active"],
    ["staged", `v${plugin.staged.version}, staged`],
  ]);
}

function toolCard(tool, content) {
  const hints = HINTS.filter(([hint]) => tool.annotations?.[hint]).map(([, tone, text]) => badge(tone, text));
  const description = tool.description ? h("p", { class: "prose" }, tool.description) : null;
  return card({ title: tool.name, aside: hints }, description, content);
}

function toolPanel(tool, context) {
  if (!context.may.call) return toolCard(tool, schemaDetails(tool.inputSchema));
  const { form, outcome } = toolCall(tool, context);
  return [toolCard(tool, form), outcome];
}

export async function toolsTab(context) {
  const panel = stack();
  let chosen = null;

  function choose(tool, track) {
    chosen?.left.abort();
    chosen = { name: tool?.name, track, left: new AbortController() };
    const signal = AbortSignal.any([context.signal, chosen.left.signal]);
    put(panel, tool && toolPanel(tool, { ...context, track, signal }));
  }
  function markChosen(choices) {
    for (const choice of choices.children) choice.ariaPressed = String(choice.textContent === chosen.name);
    return choices;
  }
  async function read({ search, track = "active" }, after, signal) {
    const page = await getPage(withQuery(`${context.path}/tools`, { search, track }), PAGE_SIZE, after, {
      signal,
      exact: true,
    });
    // A search leaves the chosen tool and what is typed for it. Another version may have another schema.
    if (!chosen?.name || chosen.track !== track) {
      choose(page.items.find(({ name }) => name === chosen?.name) ?? page.items[0], track);
    }
    return { ...page, track };
  }
  function draw({ items, track }, whenEmpty) {
    if (items.length === 0) return empty(whenEmpty);
    function onChoice(tool) {
      choose(tool, track);
      markChosen(choices);
    }
    const buttons = items.map((tool) => h("button", { type: "button", onclick: () => onChoice(tool) }, tool.name));
    const choices = h("div", { class: "choices" }, buttons);
    return markChosen(choices);
  }

  const filters = { track: await trackFilter(context.path), search: textFilter("Search", "Name") };
  const list = new List({ filters, read, draw, whenEmpty: "This server offers no tools yet." });
  await list.reload();
  return h("div", { class: "split" }, card({ title: "Tools" }, list.node), panel);
}
