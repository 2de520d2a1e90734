// The admin API.

import { credential, freshToken } from "./credential.js";
import { exchange, Problem, readBody, send } from "./http.js";

/** Emits `refused` when the stored credential no longer works. */
export const session = new EventTarget();

export function segment(name) {
  // The browser would resolve these, and so address the parent instead.
  if (name === "." || name === "..") throw new Error(`"${name}" is not a name.`);
  return encodeURIComponent(name);
}

async function exchangeSignedIn(method, path, body, { headers, token, signal } = {}) {
  token ??= await freshToken();
  const authorization = `Bearer ${token}`;
  try {
    return await exchange(method, `v1${path}`, body, { headers: { ...headers, authorization }, signal });
  } catch (error) {
    if (error.status === 401 && token !== null && token === credential.get()) {
      session.dispatchEvent(new CustomEvent("refused", { detail: error }));
    }
    throw error;
  }
}

/**
 * `path` follows /v1. The options are `headers`, an abort `signal`, a `token` in the place of the stored credential,
 * and those of `readBody`.
 */
export async function request(method, path, body, options) {
  return readBody(await exchangeSignedIn(method, path, body, options), options);
}

export const get = (path, options) => request("GET", path, undefined, options);

/** For what has its tag only in a header. */
export async function getWithTag(path) {
  const response = await exchangeSignedIn("GET", path);
  // A proxy that compresses the answer marks its tag as weak, and berth matches only its own.
  const etag = response.headers.get("etag").replace(/^W\//, "");
  return { value: await response.json(), etag };
}

/** Returns `undefined` if there is no such thing. */
export async function find(path) {
  try {
    return await get(path);
  } catch (error) {
    if (error.status !== 404) throw error;
  }
}

export function getPage(path, limit, after, options) {
  const query = new URLSearchParams(after ? { limit, after } : { limit });
  return get(`${path}${path.includes("?") ? "&" : "?"}${query}`, options);
}

export async function getAll(path) {
  const items = [];
  let after;
  do {
    const page = await getPage(path, 1000, after);
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items;
}

/** The shapes in the API's OpenAPI document, by name. */
export const getSchemas = async () => (await send("GET", "openapi.json")).components.schemas;

/** Options for a change that berth refuses with 412 unless the thing is still as `etag` says. */
export const ifMatch = (etag) => ({ headers: { "if-match": etag } });

/** Options for a PUT that berth refuses with 412 if the thing exists. */
export const IF_ABSENT = { headers: { "if-none-match": "*" } };

/** PUT also replaces, and a mistyped name must not wipe another item's settings. */
export async function create(path, body) {
  try {
    return await request("PUT", path, body, IF_ABSENT);
  } catch (error) {
    if (error.status !== 412) throw error;
    const name = decodeURIComponent(path.split("/").at(-1));
    throw new Problem({ title: "The name is taken", detail: `${name} already exists.` });
  }
}
