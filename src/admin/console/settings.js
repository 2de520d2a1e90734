// Changing some of an item's settings. PUT replaces them all, so the rest is sent as the page showed it, and the
// page's tag makes sure that it is still so. A change that is `undefined` unsets its setting.

import { ifMatch, request } from "./api.js";

const NOT_OF_A_TENANT = ["name", "etag", "created_at", "effective_limits", "effective_policy"];
const NOT_OF_A_SERVER = ["name", "etag", "url", "created_at", "plugins", "warnings"];

const without = (view, names) => Object.fromEntries(Object.entries(view).filter(([name]) => !names.includes(name)));
const save = (path, etag, settings, changes) => request("PUT", path, { ...settings, ...changes }, ifMatch(etag));

export function saveDefaultPolicy({ value, etag }, changes) {
  return save("/policy", etag, value, changes);
}

export function saveTenant(path, tenant, changes) {
  return save(path, tenant.etag, without(tenant, NOT_OF_A_TENANT), changes);
}

export function saveServer(path, server, changes) {
  return save(path, server.etag, without(server, NOT_OF_A_SERVER), changes);
}

export function savePlugin(path, plugin, changes) {
  return save(`${path}/settings`, plugin.settings_etag, plugin.settings, changes);
}

/** A list with `after` in the place of `before`. Without `before` it adds an entry, and without `after` removes one. */
export function replaceEntry(list = [], before, after) {
  if (!before) return [...list, after];
  const index = list.indexOf(before);
  return after ? list.with(index, after) : list.toSpliced(index, 1);
}
