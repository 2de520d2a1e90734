// Points `fetch` and `process.env` at the host of the running call. It is loaded before the test file, because
// libraries may keep the `fetch` that they first see.

import { calling } from "./state.ts";

const nodeFetch = globalThis.fetch;

globalThis.fetch = async (input, init) => {
  const host = calling.getStore();
  if (!host) return nodeFetch(input, init);
  const request = new Request(input, init);
  request.signal.throwIfAborted();
  host.requests.push(request.clone());
  if (host.settings.http) return host.settings.http(request);
  const cause = Object.assign(new Error(`give the TestHost an http function for ${request.url}`), {
    name: "HttpClientError",
  });
  throw new TypeError("fetch failed", { cause });
};

const nodeEnv = process.env;

/** A call sees only the plugin's settings, as it would in berth. */
function variables(): NodeJS.ProcessEnv {
  const settings = calling.getStore()?.settings;
  return settings ? { ...settings.config, ...settings.secrets } : nodeEnv;
}

process.env = new Proxy(
  {},
  {
    get: (_, name) => Reflect.get(variables(), name) as unknown,
    has: (_, name) => name in variables(),
    set: (_, name, value) => Reflect.set(variables(), name, value),
    deleteProperty: (_, name) => Reflect.deleteProperty(variables(), name),
    ownKeys: () => Reflect.ownKeys(variables()),
    getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(variables(), name),
  },
);
