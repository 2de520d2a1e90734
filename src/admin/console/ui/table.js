import { withQuery } from "../address.js";
import { get } from "../api.js";
import { h } from "./dom.js";
import { textFilter } from "./filters.js";
import { List, PAGE_SIZE } from "./list.js";
import { empty, given } from "./page.js";

/** A cell with more characters than this may wrap. A shorter one is never squeezed. */
const SHORT_TEXT = 16;

/** A column of figures, which line up on the right. */
export const numeric = (cell) => ({ cell, kind: "numeric" });

function headingOf({ name, kind }) {
  return h("th", { scope: "col", class: kind }, h("span", { class: name === "Actions" && "unseen" }, name));
}

function cellOf({ name, kind, cell }, item) {
  const content = h("div", {}, cell(item));
  if (content.textContent.length > SHORT_TEXT) content.className = "long";
  // On a narrow screen each cell shows its own heading.
  return h("td", { "data-heading": name, class: kind }, content);
}

/**
 * `columns` maps a heading to a function from an item to its cell. A column that is `false` is left out.
 * `keyOf` tells the items apart when the table is redrawn. A table that `isNarrow` keeps its columns on a phone.
 */
export function table(columns, items, whenEmpty, { keyOf = (item) => item.id, isNarrow = false } = {}) {
  if (items.length === 0) return empty(whenEmpty);
  const shown = given(columns).map(([name, column]) => (column.cell ? { name, ...column } : { name, cell: column }));
  function rowOf(item) {
    const cells = shown.map((column) => cellOf(column, item));
    return h("tr", { "data-key": keyOf(item) }, cells);
  }
  const head = h("thead", {}, h("tr", {}, shown.map(headingOf)));
  const body = h("tbody", {}, items.map(rowOf));
  return h("div", { class: "scroll" }, h("table", { class: !isNarrow && "stacks" }, head, body));
}

/** A search gives up after some records, and answers with a short page. So this asks on until the page is full. */
export async function readPage(path, query, after, signal) {
  const items = [];
  let next = after;
  do {
    const url = withQuery(path, { ...query, limit: PAGE_SIZE - items.length, after: next });
    const page = await get(url, { signal });
    items.push(...page.items);
    next = page.next;
  } while (next && items.length < PAGE_SIZE);
  return { items, next };
}

/**
 * A `List` of the API's collection at `path`. `search` adds a search box, and is the hint in it. `filters` are
 * further ones, and `query` is sent with each request.
 */
export async function pagedTable(path, columns, whenEmpty, { search, filters, query } = {}) {
  const list = new List({
    filters: { search: search && textFilter("Search", search), ...filters },
    read: (values, after, signal) => readPage(path, { ...values, ...query }, after, signal),
    draw: (page, emptyText) => table(columns, page.items, emptyText),
    whenEmpty,
  });
  await list.reload();
  return list;
}
