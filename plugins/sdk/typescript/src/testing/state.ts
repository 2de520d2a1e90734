// What the host would hold for a plugin, and what it would see of its calls.

import { AsyncLocalStorage } from "node:async_hooks";

import type { Caller, Level } from "../context.ts";
import type { JsonObject } from "../json.ts";

/** A request of the plugin to the client. */
export interface Question {
  key: string;
  method: string;
  params: JsonObject;
}

export interface Settings {
  /** For `config` and `process.env`. */
  config?: Record<string, string>;
  /** For `secret` and `process.env`. */
  secrets?: Record<string, string>;
  /** Answers the plugin's HTTP requests. Without it they fail, so that no test reaches the network. */
  http?: (request: Request) => Response | Promise<Response>;
  /** The client's answers, by the key of their question, or a function that gives them. */
  answers?: Record<string, JsonObject> | ((question: Question) => JsonObject | undefined);
  caller?: Caller;
  clientCapabilities?: JsonObject;
  /** The request's `_meta`. */
  meta?: JsonObject;
}

export class HostState {
  /** A test may change these between calls. */
  readonly settings: Settings;
  readonly logs: { level: Level; data: unknown; logger?: string }[] = [];
  readonly progress: { progress: number; total?: number; message?: string }[] = [];
  readonly questions: Question[] = [];
  readonly pauses: { afterMs: number; message?: string }[] = [];
  readonly requests: Request[] = [];
  readonly updatedResources: string[] = [];
  catalogChanges = 0;
  /** Behind `kv`. */
  readonly store = new Map<string, { value: Uint8Array; version: bigint; expires: number }>();

  constructor(settings: Settings) {
    this.settings = settings;
    adopt(this);
  }
}

/** The host of the call that is running. */
export const calling = new AsyncLocalStorage<HostState>();
let newest: HostState | undefined;

/** Outside a call it is the newest, so that a test can use `kv` itself. Top-level code gets an empty one. */
export function current(): HostState {
  return calling.getStore() ?? newest ?? new HostState({});
}

function adopt(host: HostState): void {
  newest = host;
}
