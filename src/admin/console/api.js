// The admin API. The credential lives in sessionStorage, so it ends with the tab.

const STORAGE_KEY = "berth.credential";

export const credential = {
  get: () => sessionStorage.getItem(STORAGE_KEY),
  set: (value) => sessionStorage.setItem(STORAGE_KEY, value),
  clear: () => sessionStorage.removeItem(STORAGE_KEY),
};

/** Emits `refused` when the stored credential no longer works. */
export const session = new EventTarget();

export class Problem extends Error {
  constructor({ title, status, detail }) {
    super(detail);
    Object.assign(this, { title, status });
  }
}

export function segment(name) {
  // The browser would resolve these, and so address the parent instead.
  if (name === "." || name === "..") throw new Error(`"${name}" is not a name.`);
  return encodeURIComponent(name);
}

/** `path` follows /v1. A string or Blob is sent as it is, and any other body as JSON. */
export async function request(method, path, body, { headers, token = credential.get() } = {}) {
  const isFile = body instanceof Blob;
  const type = isFile ? "application/wasm" : "application/json";
  const response = await fetch(`v1${path}`, {
    method,
    headers: new Headers({ ...headers, authorization: `Bearer ${token}`, "content-type": type }),
    body: isFile || typeof body === "string" ? body : JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new Problem({ title: "No answer", detail: "berth cannot be reached." });
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  // A proxy's error page is not a problem document.
  const otherwise = { title: `HTTP ${response.status}`, status: response.status, detail: response.statusText };
  const problem = new Problem({ ...otherwise, ...(await response.json().catch(() => ({}))) });
  if (response.status === 401 && token === credential.get()) {
    session.dispatchEvent(new CustomEvent("refused", { detail: problem }));
  }
  throw problem;
}

export const get = (path) => request("GET", path);

export function getPage(path, limit, after) {
  return get(`${path}?${new URLSearchParams(after ? { limit, after } : { limit })}`);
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

/** PUT also replaces, and a mistyped name must not wipe another item's settings. */
export async function create(path, body) {
  const existing = await get(path).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (existing) throw new Error(`${existing.name} already exists.`);
  return request("PUT", path, body);
}
