// Write berth plugins in TypeScript. `src/index.ts` of a project exports a `Plugin` as its default.
// Top-level code runs at build time, and again in each instance only if it reads files or settings.

// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- an import cannot load ambient modules
/// <reference path="./wit.d.ts" />

export { catalogChanged, config, resourceUpdated, secret } from "berth:plugin/host@1.0.0";

export { audio, Content, embedded, image, link, text } from "./content.ts";
export type { Extras, Message, ResourceContents } from "./content.ts";
export type { Caller, Context, Level } from "./context.ts";
export { embed } from "./embed.ts";
export type { Files } from "./embed.ts";
export { InvalidParams, MissingCapabilities, ResourceNotFound, RpcError, ToolError } from "./errors.ts";
export type { Elicited, Root, Sampled } from "./input.ts";
export type { JsonObject } from "./json.ts";
export * as kv from "./kv.ts";
export { Plugin } from "./plugin.ts";
export type { EntryOptions, PromptOptions, ResourceOptions, TemplateOptions, ToolOptions } from "./options.ts";
export type { Completion, PromptOutput } from "./prompts.ts";
export type { ListedResource, ResourceOutput } from "./resources.ts";
export type { StandardSchema } from "./standard.ts";
export { ToolResult } from "./tools.ts";
