// Every module of Node.

import { StringDecoder } from "node:string_decoder";

import assert from "unenv/node/assert";
import punycode from "unenv/node/punycode";
import querystring from "unenv/node/querystring";

import { unavailable } from "../engine/unavailable.ts";
import webStreams from "../web/streams.ts";
import asyncHooks from "./async_hooks.ts";
import buffer from "./buffer.ts";
import { outlines } from "./catalog.ts";
import crypto from "./crypto.ts";
import diagnostics from "./diagnostics_channel.ts";
import events from "./events.ts";
import fs from "./fs.ts";
import http, { https } from "./http.ts";
import module, { builtins } from "./module.ts";
import net, { dns, tls } from "./net.ts";
import os from "./os.ts";
import path from "./path.ts";
import performanceHooks from "./perf_hooks.ts";
import process from "./process.ts";
import readline from "./readline.ts";
import { console, stderr, stdin, stdout } from "./stdio.ts";
import stream, { consumers } from "./stream.ts";
import timers from "./timers.ts";
import undici from "./undici.ts";
import url from "./url.ts";
import util from "./util.ts";
import zlib from "./zlib.ts";

const SUPPLIED: Record<string, object> = {
  ...{ assert, buffer, console, crypto, dns, events, fs, http, https, module, net, os, path, process, punycode },
  ...{ querystring, readline, stream, timers, tls, url, util, zlib },
  "assert/strict": assert.strict,
  async_hooks: asyncHooks,
  diagnostics_channel: diagnostics,
  "fs/promises": fs.promises,
  "path/posix": path,
  "path/win32": path,
  perf_hooks: performanceHooks,
  "readline/promises": { ...readline },
  "stream/consumers": consumers,
  "stream/promises": stream.promises,
  "stream/web": webStreams,
  string_decoder: { StringDecoder },
  "timers/promises": timers.promises,
  tty: { isatty: () => false },
  "util/types": util.types,
  worker_threads: { isMainThread: true, parentPort: null, workerData: null },
};

Object.assign(process, {
  stdin,
  stdout,
  stderr,
  getBuiltinModule: (name: string) => builtins.get(name.replace(/^node:/, "")),
});

for (const [name, { data }] of Object.entries(outlines)) {
  const members = (SUPPLIED[name] ?? {}) as Record<string, unknown>;
  for (const member of Object.keys(data)) if (!(member in members)) members[member] = data[member];
  builtins.set(name, members);
}

builtins.set("undici", undici);
Object.assign(dns, { promises: builtins.get("dns/promises") });

/**
 * Fills in the functions that the runtime lacks with ones that throw, and returns their names. Those for which the
 * server looks stay absent, so that it takes its other way.
 */
export function addStandIns(optional: string[]): string[] {
  const missing: string[] = [];
  for (const [module, { functions }] of Object.entries(outlines)) {
    const members = builtins.get(module) as Record<string, unknown>;
    for (const member of functions.filter((member) => !(member in members))) {
      const name = `${module}.${member}`;
      missing.push(name);
      if (!optional.includes(name)) members[member] = unavailable(name);
    }
  }
  return missing;
}
