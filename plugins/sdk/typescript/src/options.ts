import type { JsonObject } from "./json.ts";
import type { ListedResource } from "./resources.ts";
import type { StandardSchema } from "./standard.ts";

export interface EntryOptions {
  /** The name shown to people. */
  title?: string;
  /** Replaces the handler's JSDoc. */
  description?: string;
  icons?: { src: string; mimeType?: string; sizes?: string[] }[];
  /** The definition's `_meta`. */
  meta?: JsonObject;
  /** Any other members of the MCP definition, or replacements, such as `inputSchema`. */
  fields?: JsonObject;
}

export interface PromptOptions<Args = never> extends EntryOptions {
  /** A schema of zod or another Standard Schema library. The handler gets the arguments as it parses them. */
  input?: StandardSchema<unknown, Args>;
  /** Whether to offer it; asked again after `catalogChanged()` and a change of settings. */
  enabled?: () => boolean;
}

export interface ToolOptions<Args = never, Result = unknown> extends PromptOptions<Args> {
  /** Like `input`, for what the handler returns. The client gets the result as the schema parses it. */
  output?: StandardSchema<Result, unknown>;
  /** It changes nothing. */
  readOnly?: boolean;
  /** Repeating a call has no further effect, so a step may run again after a crash. */
  idempotent?: boolean;
  /** Whether it may delete or overwrite. Clients assume that it may. */
  destructive?: boolean;
  /** Whether it reaches outside systems. Clients assume that it does. */
  openWorld?: boolean;
  /** Whether its calls may become tasks. */
  task?: "forbidden" | "optional" | "required";
}

export interface ResourceOptions extends EntryOptions {
  name: string;
  /** By default `text/plain`. */
  mimeType?: string;
}

export interface TemplateOptions extends ResourceOptions {
  /** The template's resources to list; asked again after `catalogChanged()`. */
  listed?: () => ListedResource[];
}

export function definition(members: JsonObject, options: EntryOptions): JsonObject {
  const { title, description = members.description, icons, meta, fields } = options;
  return { ...members, title, description, icons, _meta: meta, ...fields };
}

export function toolMembers({ readOnly, idempotent, destructive, openWorld, task }: ToolOptions<unknown>): JsonObject {
  const hints = {
    readOnlyHint: readOnly,
    idempotentHint: idempotent,
    destructiveHint: destructive,
    openWorldHint: openWorld,
  };
  return {
    annotations: Object.values(hints).some((hint) => hint !== undefined) ? hints : undefined,
    execution: task && { taskSupport: task },
  };
}
