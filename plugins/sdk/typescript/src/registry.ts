// What a plugin declared: the source of its manifest, and of the handler for each step.

import type { Context } from "./context.ts";
import { InvalidParams, ResourceNotFound } from "./errors.ts";
import type { JsonObject } from "./json.ts";
import { suggestions } from "./prompts.ts";

/** The argument and state types are the declarer's claim, so any handler fits. */
export type Handler = (args: never, ctx: Context<never>) => unknown;

export class Registry {
  readonly settings: JsonObject = {};
  readonly templates: [RegExp, Handler][] = [];
  readonly #handlers = new Map<string, Map<string, Handler>>();
  readonly #lists: [string, () => unknown[]][] = [];

  route(method: string, name: string, handler: Handler): void {
    const named = this.#handlers.get(method) ?? new Map<string, Handler>();
    if (named.has(name)) throw new Error(`${method} ${name} is declared twice`);
    this.#handlers.set(method, named.set(name, handler));
  }

  offer(kind: string, definition: unknown, enabled = () => true): void {
    this.offerMany(kind, () => (enabled() ? [definition] : []));
  }

  offerMany(kind: string, definitions: () => unknown[]): void {
    this.#lists.push([kind, definitions]);
  }

  manifest(): JsonObject {
    const lists: Record<string, unknown[]> = {};
    for (const [kind, definitions] of this.#lists) (lists[kind] ??= []).push(...definitions());
    return { ...this.settings, ...lists };
  }

  find(method: string, name: string): Handler {
    const named = this.#handlers.get(method);
    // A filter takes every name.
    const handler = named?.get(name) ?? named?.get("");
    if (handler) return handler;
    if (method === "completion/complete") return () => suggestions([]);
    if (method !== "resources/read") throw new InvalidParams(`${method} ${name} is not declared`);
    const template = this.templates.find(([pattern]) => pattern.test(name));
    if (!template) throw new ResourceNotFound(name);
    return template[1];
  }
}
