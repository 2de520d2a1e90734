// What a plugin declared: the source of its manifest, and of the handler for each step.

import type { Context } from "./context.ts";
import { InvalidParams, ResourceNotFound } from "./errors.ts";
import type { JsonObject } from "./json.ts";
import { suggestions } from "./prompts.ts";
import type { UriTemplate } from "./uri-template.ts";

/** The argument and state types are the declarer's claim, so any handler fits. */
export type Handler = (args: never, ctx: Context<never>) => unknown;

/** Returns the result's JSON. */
export type PlainTool = (args: never) => string | Promise<string>;

export class Registry {
  readonly settings: JsonObject = {};
  readonly templates: [UriTemplate, Handler][] = [];
  /** A shorter way to the tools that take no context. */
  readonly plainTools = new Map<string, PlainTool>();
  /** The tools that check their arguments with a schema of their own. */
  readonly selfChecking = new Set<string>();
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
    return (given: JsonObject, ctx) => this.#readTemplate(name, given, ctx);
  }

  #readTemplate(uri: string, given: JsonObject, ctx: Context<never>): unknown {
    for (const [template, read] of this.templates) {
      const variables = template.match(uri);
      if (variables) return read((Object.keys(given).length > 0 ? given : variables) as never, ctx);
    }
    throw new ResourceNotFound(uri);
  }
}
