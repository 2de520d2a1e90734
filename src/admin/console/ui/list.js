// A list with filters and pages. Both are kept in the URL, so Back, a reload and a link all find them again.

import { currentPath, currentQuery, keepQuery } from "../address.js";
import { h, put } from "./dom.js";
import { errorNotice, outlet } from "./feedback.js";
import { filterBar } from "./filters.js";
import { actions, button, stack } from "./page.js";
import { liveArea, redraw } from "./redraw.js";

export const PAGE_SIZE = 25;
const TYPING_PAUSE_MS = 200;

/**
 * `read` gets the filters' values, a cursor and a signal, and returns a page that has the cursor `next`.
 * `draw` gets that page, and a text to show if it is empty. A page of the console has room for one such list.
 */
export class List {
  #path = currentPath();
  /** The cursor of each page up to the one that is shown. The first page has none. */
  #cursors = currentQuery().getAll("after");
  #nextCursor = null;
  #loading = new AbortController();
  #typing;

  #errors = outlet();
  #body = liveArea();
  #position = h("small");
  #previous = button("Previous", () => this.#turn(this.#cursors.slice(0, -1)));
  #next = button("Next", () => this.#turn([...this.#cursors, this.#nextCursor]));
  #pager = actions(this.#position, this.#previous, this.#next);
  #filters;
  #source;

  constructor({ filters = {}, read, draw, whenEmpty }) {
    this.#source = { read, draw, whenEmpty };
    this.#filters = filterBar(filters, () => this.#filter());
    this.node = stack(this.#filters.node, this.#errors, this.#body, this.#pager);
  }

  /** The filters' values. */
  get values() {
    return this.#filters.read();
  }

  /** Reads the current page, and draws it anew. */
  reload = async () => {
    const signal = this.#beginLoading();
    const outcome = await this.#read(signal);
    if (signal.aborted) return;
    const hadFocus = this.#body.contains(document.activeElement);
    put(this.#body, outcome.content);
    if (hadFocus) this.#body.focus();
    this.#body.ariaBusy = null;
    this.#showAround(outcome);
  };

  /** The same in the background: it gives way to whatever the reader does, and a failure leaves the rows. */
  update = async () => {
    if (this.#body.ariaBusy) return;
    const { signal } = this.#loading;
    const outcome = await this.#read(signal);
    if (signal.aborted) return;
    if (outcome.error) redraw(this.#errors, errorNotice(outcome.error));
    else if (redraw(this.#body, outcome.content)) this.#showAround(outcome);
  };

  #beginLoading() {
    clearTimeout(this.#typing);
    this.#loading.abort();
    this.#loading = new AbortController();
    const { signal } = this.#loading;
    // A long search ends with its page.
    addEventListener("hashchange", () => this.#loading.abort(), { signal });
    this.#body.ariaBusy = "true";
    return signal;
  }

  async #read(signal) {
    try {
      const page = await this.#source.read(this.values, this.#cursors.at(-1), signal);
      return { content: this.#source.draw(page, this.#emptyText()), next: page.next };
    } catch (error) {
      return { error };
    }
  }

  #emptyText() {
    if (this.#cursors.length > 0) return "There are no more.";
    return Object.values(this.values).some(Boolean) ? "Nothing matches." : this.#source.whenEmpty;
  }

  #showAround({ error, next }) {
    put(this.#errors, error && errorNotice(error));
    this.#nextCursor = next;
    this.#previous.disabled = this.#cursors.length === 0;
    this.#next.disabled = !next;
    this.#pager.hidden = this.#previous.disabled && this.#next.disabled;
    redraw(this.#position, `Page ${this.#cursors.length + 1}`);
  }

  #filter() {
    this.#beginLoading();
    this.#cursors = [];
    keepQuery(this.#path, this.values);
    this.#typing = setTimeout(this.reload, TYPING_PAUSE_MS);
  }

  async #turn(cursors) {
    // The cursor of the next page is not known until this one has come.
    if (this.#body.ariaBusy) return;
    this.#cursors = cursors;
    keepQuery(this.#path, { ...this.values, after: cursors }, { isNewEntry: true });
    await this.reload();
    this.#body.focus();
  }
}
