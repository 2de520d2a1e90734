// Prompts, and the completion of their arguments.

import { type Message, turns } from "./content.ts";
import type { JsonObject, Schema } from "./json.ts";

/** The most that MCP allows in one answer. */
const MAX_VALUES = 100;

export type PromptOutput = string | Message[] | { description?: string; messages: Message[] };

/** An argument that the user is typing: its name, its text so far, and the arguments already filled in. */
export interface Completion {
  argument: string;
  value: string;
  filled: Record<string, string>;
}

export interface CompleteParams {
  argument: { name: string; value: string };
  context?: { arguments?: Record<string, string> } | null;
}

export function promptArguments({ properties = {}, required = [] }: Schema): JsonObject[] {
  return Object.entries(properties).map(([name, { title, description }]) => ({
    name,
    title,
    description,
    required: required.includes(name),
  }));
}

export function promptResult(output: PromptOutput): JsonObject {
  if (typeof output === "string" || Array.isArray(output)) return { messages: turns(output) };
  return { description: output.description, messages: turns(output.messages) };
}

export function completion({ argument, context }: CompleteParams): Completion {
  return { argument: argument.name, value: argument.value, filled: context?.arguments ?? {} };
}

export function suggestions(values: string[]): JsonObject {
  const total = values.length;
  return { completion: { values: values.slice(0, MAX_VALUES), total, hasMore: total > MAX_VALUES } };
}
