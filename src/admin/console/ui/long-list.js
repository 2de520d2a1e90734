// A list that the page already holds whole, such as a plugin's tools. Unlike a `List` it keeps nothing in the URL, so
// a page can have several.

import { h, put } from "./dom.js";
import { textField } from "./fields.js";
import { count } from "./format.js";
import { actions, button, empty, stack } from "./page.js";

/**
 * `draw` gets the items to show: `step` at first, and as many again on request. A list with more than that gets a
 * search box, which has the `label` and looks in what `textOf` returns for an item.
 */
export function longList(items, { step, label, draw, textOf = (item) => item }) {
  if (items.length <= step) return draw(items);
  let limit = step;
  const box = textField(label, { type: "search", oninput: search });
  const body = h("div", { tabindex: -1 });
  const position = h("small", { role: "status" });
  const more = button("Show more", showMore);

  function show() {
    const wanted = box.read().toLowerCase();
    const found = items.filter((item) => textOf(item).toLowerCase().includes(wanted));
    const shown = found.slice(0, limit);
    put(body, found.length > 0 ? draw(shown) : empty("Nothing matches."));
    put(position, found.length > 0 && `${count(shown.length)} of ${count(found.length)}`);
    more.hidden = shown.length === found.length;
  }
  function search() {
    limit = step;
    show();
  }
  function showMore() {
    limit += step;
    show();
    // A hidden button cannot keep the focus.
    if (more.hidden) body.focus({ preventScroll: true });
  }

  show();
  return stack(h("div", { class: "filters" }, box.node), body, actions(position, more));
}
