// `process.env`: the plugin's config and secrets, read from the host when an instance first looks.

// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- an import cannot load ambient modules
/// <reference path="./wit.d.ts" />

import { variables } from "berth:runtime/environment@1.0.0";

import { snapshot } from "./snapshot.ts";

type Variables = Record<string | symbol, string>;

/** What top-level code assigned, and in an instance the host's variables too. */
const values: Variables = {};
let isLoaded = false;

function load(name: string | symbol): Variables {
  if (snapshot.isBeingTaken) {
    if (typeof name === "string") snapshot.variables.add(name);
  } else if (!isLoaded) {
    isLoaded = true;
    for (const [key, value] of variables()) values[key] = value;
  }
  return values;
}

export const env = new Proxy(values, {
  get: (_, name) => load(name)[name],
  has: (_, name) => name in load(name),
  set: (_, name, value) => Reflect.set(load(name), name, String(value)),
  deleteProperty: (_, name) => Reflect.deleteProperty(load(name), name),
  ownKeys: () => Reflect.ownKeys(load("*")),
  getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(load(name), name),
});

/** Whether top-level code found no value for a variable that this instance has. */
export function missedVariable(): boolean {
  return variables().some(([name]) => snapshot.variables.has(name) || snapshot.variables.has("*"));
}
