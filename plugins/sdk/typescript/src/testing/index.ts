// `berth-sdk/testing`: runs a plugin in Node, with no daemon and no wasm. Run such tests with `npm test`.

import { world } from "../component.ts";
import { RpcError } from "../errors.ts";
import { fits } from "../input.ts";
import type { JsonObject, Schema } from "../json.ts";
import type { Plugin } from "../plugin.ts";
import type { Outcome, Request } from "../step.ts";
import { calling, HostState, type Question, type Settings } from "./state.ts";

export type { Question, Settings };

/** A handler that pauses or asks without end fails its test. */
const MAX_STEPS = 1000;

export interface CallResult {
  content: JsonObject[];
  /** The text blocks, joined by line breaks. */
  text: string;
  structuredContent?: unknown;
  isError: boolean;
}

export interface Manifest extends JsonObject {
  tools?: (JsonObject & { name: string; inputSchema: Schema })[];
}

/** Plays the host and the client. It runs each call's steps to the end, and does not wait at a pause. */
export class TestHost extends HostState {
  readonly #plugin: Plugin;

  constructor(plugin: Plugin, settings: Settings = {}) {
    super(settings);
    this.#plugin = plugin;
  }

  /** What the plugin offers, as `berth inspect` would show it. */
  manifest(): Manifest {
    return calling.run(this, () => JSON.parse(JSON.stringify(this.#plugin.registry.manifest())) as Manifest);
  }

  /** Without an `input` schema, only the arguments' types, choices and bounds are checked. */
  async callTool(name: string, args: JsonObject = {}): Promise<CallResult> {
    const tool = this.manifest().tools?.find((offered) => offered.name === name);
    if (!tool) throw new RpcError(-32602, `unknown tool: ${name}`);
    const isChecked = this.#plugin.registry.selfChecking.has(name);
    if (!isChecked && !fits(tool.inputSchema, JSON.parse(JSON.stringify(args)))) {
      const text = `invalid arguments: they do not fit ${JSON.stringify(tool.inputSchema)}`;
      return { content: [{ type: "text", text }], text, isError: true };
    }
    const result = (await this.request("tools/call", name, args)) as Partial<CallResult>;
    const content = result.content ?? [];
    const text = content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
    return { ...result, content, text, isError: result.isError === true };
  }

  async readResource(uri: string): Promise<{ contents: JsonObject[] }> {
    return (await this.request("resources/read", uri)) as { contents: JsonObject[] };
  }

  async getPrompt(name: string, args: Record<string, string> = {}): Promise<{ messages: JsonObject[] }> {
    return (await this.request("prompts/get", name, args)) as { messages: JsonObject[] };
  }

  /** Any method of the plugin interface, such as `filter/request`. A JSON-RPC error is thrown as an `RpcError`. */
  async request(method: string, name: string, args: JsonObject = {}): Promise<unknown> {
    const call = { method, name, arguments: JSON.stringify(args) };
    let request: Request = call;
    for (let steps = 0; steps < MAX_STEPS; steps += 1) {
      const { tag, val } = await this.#step(request);
      if (tag === "complete") return JSON.parse(val);
      request = { ...call, state: val.state };
      if (tag === "need-input") request.responses = this.#answer(val.requests);
      else this.pauses.push({ afterMs: Number(val.resumeAfterMs), ...(val.message && { message: val.message }) });
    }
    throw new Error(`${name} did not finish in ${MAX_STEPS} steps`);
  }

  async #step(request: Request): Promise<Outcome> {
    try {
      return await calling.run(this, () => world(this.#plugin).handle(request));
    } catch (error) {
      const { payload } = error as { payload?: { code: number; message: string; data: string | undefined } };
      throw payload ? new RpcError(payload.code, payload.message, payload.data && JSON.parse(payload.data)) : error;
    }
  }

  #answer(requests: string): string {
    const { answers } = this.settings;
    const responses: JsonObject = {};
    for (const [key, asked] of Object.entries(JSON.parse(requests) as Record<string, Omit<Question, "key">>)) {
      const question = { key, ...asked };
      this.questions.push(question);
      responses[key] = typeof answers === "function" ? answers(question) : answers?.[key];
      if (!responses[key]) throw new Error(`the TestHost has no answer to "${key}" (${asked.method})`);
    }
    return JSON.stringify(responses);
  }
}
