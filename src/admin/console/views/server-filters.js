// The field for a server's `filters`. berth stores any name there, and one that is no filter fails every call.

import { getAll } from "../api.js";
import { selectField } from "../ui/form.js";
import { rowsField } from "../ui/rows.js";

async function filterNames(serverPath) {
  const plugins = await getAll(`${serverPath}/plugins`);
  return plugins.filter((plugin) => plugin.offers.is_filter).map((plugin) => plugin.name);
}

export async function filtersField(serverPath, filters) {
  const names = await filterNames(serverPath);
  function entryField(stored) {
    const options = names.map((name) => [name, name]);
    if (stored === undefined) options.unshift([undefined, names.length > 0 ? "Choose one" : "Upload a filter first"]);
    else if (!names.includes(stored)) options.unshift([stored, `${stored} (no such filter)`]);
    return selectField("Plugin", options, { value: stored, required: true });
  }
  return rowsField("Filters", {
    value: filters,
    entryField,
    noun: "filter",
    ordered: true,
    hint: "Plugins of this server that each call passes: its arguments in this order, and its result in reverse.",
  });
}

/** A plugin may have been deleted or replaced since the field offered it, and the server's tag does not tell. */
export async function checkNewFilters(serverPath, stored, chosen) {
  const added = chosen.filter((name) => !stored.includes(name));
  if (added.length === 0) return;
  const names = await filterNames(serverPath);
  const missing = added.find((name) => !names.includes(name));
  if (missing) throw new Error(`This server no longer has a filter named ${missing}, so every call would fail.`);
}
