// The URL's fragment: a page's path, and a query that holds its list's filters and page.

function parts() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash);
  return { path, query: new URLSearchParams(query) };
}

export const currentPath = () => parts().path;
export const currentQuery = () => parts().query;

/** `path` with those of `values` that are not empty. A list gives its name once for each entry. */
export function withQuery(path, values) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) {
    const entries = [value].flat().filter(Boolean);
    entries.forEach((entry) => query.append(name, entry));
  }
  return query.size > 0 ? `${path}?${query}` : path;
}

/**
 * Gives the page at `path` another query, without building it again. With `isNewEntry`, Back returns to the old one.
 * A page stays on the screen while the next one loads, and must leave that one's address alone.
 */
export function keepQuery(path, values, { isNewEntry = false } = {}) {
  if (path !== currentPath()) return;
  const url = `#${withQuery(path, values)}`;
  if (isNewEntry) history.pushState(null, "", url);
  else history.replaceState(null, "", url);
}
