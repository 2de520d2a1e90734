import { withInput, withOutput } from "./checked.ts";
import type { Context } from "./context.ts";
import { required, type Signature } from "./derived.ts";
import type { Files } from "./embed.ts";
import { type JsonObject, then } from "./json.ts";
import { definition, toolMembers } from "./options.ts";
import type { PromptOptions, ResourceOptions, TemplateOptions, ToolOptions } from "./options.ts";
import { completion, promptArguments, promptResult, suggestions } from "./prompts.ts";
import type { CompleteParams, Completion, PromptOutput } from "./prompts.ts";
import { Registry } from "./registry.ts";
import { type ResourceOutput, resourceResult, skillFiles } from "./resources.ts";
import { plainTool, type ToolResult, toolResult } from "./tools.ts";
import { UriTemplate } from "./uri-template.ts";

type Handler<Args, Output> = (args: Args, ctx: Context<never>) => Output | Promise<Output>;

/** What a plugin offers. Parameters named `derived` are added by the build. */
export class Plugin {
  readonly registry = new Registry();

  /** @param options.instructions Text for the model on how to use this plugin. */
  constructor(options: { instructions?: string } = {}) {
    this.registry.settings.instructions = options.instructions;
  }

  /**
   * Declares a tool. Its description and schemas come from the handler's JSDoc and types, unless the options have them.
   * It returns text, `Content`, an array of those, a `ToolResult`, or data with a schema.
   */
  tool<State, Args = never, Result = unknown>(
    name: string,
    run: (args: Args, ctx: Context<State>) => NoInfer<Result | ToolResult | Promise<Result | ToolResult>>,
    options: ToolOptions<Args, Result> = {},
    derived?: Signature,
  ): void {
    const declared = withInput("tool", name, { handler: run, signature: required(derived, "tool") }, options.input);
    const { handler, signature } = withOutput(name, declared, options.output);
    const { description, input: inputSchema, output: outputSchema } = signature;
    const tool = definition({ name, description, inputSchema, outputSchema, ...toolMembers(options) }, options);
    const result = (value: unknown): unknown => toolResult(value, signature);
    this.registry.route("tools/call", name, (args, ctx) => then(handler(args, ctx), result));
    if (signature.plain) this.registry.plainTools.set(name, plainTool(handler as (args: never) => unknown, signature));
    if (options.input ?? signature.schema) this.registry.selfChecking.add(name);
    this.registry.offer("tools", tool, options.enabled);
  }

  /** Declares a prompt, whose arguments are strings. */
  prompt<Args = never>(
    name: string,
    get: Handler<Args, PromptOutput>,
    options: PromptOptions<Args> = {},
    derived?: Signature,
  ): void {
    const declared = { handler: get, signature: required(derived, "prompt") };
    const { handler, signature } = withInput("prompt", name, declared, options.input);
    const { description, input } = signature;
    const prompt = definition({ name, description, arguments: promptArguments(input) }, options);
    this.registry.route("prompts/get", name, (args, ctx) => then(handler(args, ctx) as PromptOutput, promptResult));
    this.registry.offer("prompts", prompt, options.enabled);
  }

  /** Declares a resource at a fixed URI. */
  resource(
    uri: string,
    read: (ctx: Context) => ResourceOutput | Promise<ResourceOutput>,
    options: ResourceOptions,
  ): void {
    const { name, mimeType = "text/plain" } = options;
    const result = (output: ResourceOutput): unknown => resourceResult(output, uri, mimeType);
    this.registry.route("resources/read", uri, (_, ctx) => then(read(ctx), result));
    this.registry.offer("resources", definition({ uri, name, mimeType }, options));
  }

  /** Declares the resources that match a template like `note://{name}`. `read` gets its variables. */
  resourceTemplate(uriTemplate: string, read: Handler<never, ResourceOutput>, options: TemplateOptions): void {
    const { name, mimeType = "text/plain", listed } = options;
    this.registry.templates.push([
      new UriTemplate(uriTemplate),
      (variables, ctx) => then(read(variables, ctx), (output) => resourceResult(output, ctx.name, mimeType)),
    ]);
    this.registry.offer("resourceTemplates", definition({ uriTemplate, name, mimeType }, options));
    if (listed) this.registry.offerMany("resources", () => listed().map((resource) => ({ ...resource, mimeType })));
  }

  /** Suggests arguments for a prompt's name or a URI template. The first 100 values are sent. */
  completion(target: string, suggest: Handler<Completion, string[]>): void {
    this.registry.route("completion/complete", target, (params: CompleteParams, ctx) =>
      then(suggest(completion(params), ctx), suggestions),
    );
    this.registry.settings.completions = true;
  }

  /** Declares a skill, usually from `embed("./folder")`. `path` ends in the `name` of its SKILL.md. */
  skill(path: string, files: Files): void {
    this.registry.offer("skills", { path, files: skillFiles(files) });
  }

  /** `check` returns `undefined` to pass or new arguments, or throws to refuse. */
  requestFilter(check: Handler<{ name: string; arguments: JsonObject }, JsonObject | undefined>): void {
    this.registry.route("filter/request", "", check);
    this.registry.offer("filters", "request");
  }

  /** `check` returns `undefined` to pass or a new result, or throws to refuse. */
  resultFilter(check: Handler<{ name: string; result: JsonObject }, JsonObject | undefined>): void {
    this.registry.route("filter/result", "", check);
    this.registry.offer("filters", "result");
  }
}
