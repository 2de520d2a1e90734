// The blocks of tool results and messages.

import { base64, type JsonObject } from "./json.ts";

/** One block. A class, so that it cannot be taken for a tool's structured output. */
export class Content {
  readonly #block: JsonObject;

  constructor(block: JsonObject, { annotations, meta }: Extras = {}) {
    this.#block = { ...block, annotations, _meta: meta };
  }

  toJSON(): JsonObject {
    return this.#block;
  }
}

export interface Extras {
  annotations?: { audience?: ("user" | "assistant")[]; priority?: number; lastModified?: string };
  meta?: JsonObject;
}

/** The text or bytes of one resource. */
export interface ResourceContents {
  uri: string;
  body: string | Uint8Array;
  mimeType?: string;
  meta?: JsonObject;
}

/** One turn of a prompt or of a sampling request. */
export interface Message {
  role: "user" | "assistant";
  content: string | Content;
}

export function text(text: string, extras?: Extras): Content {
  return new Content({ type: "text", text }, extras);
}

export function image(bytes: Uint8Array, mimeType: string, extras?: Extras): Content {
  return new Content({ type: "image", data: base64(bytes), mimeType }, extras);
}

export function audio(bytes: Uint8Array, mimeType: string, extras?: Extras): Content {
  return new Content({ type: "audio", data: base64(bytes), mimeType }, extras);
}

/** A resource's contents, embedded. */
export function embedded(resource: ResourceContents, extras?: Extras): Content {
  return new Content({ type: "resource", resource: contents(resource) }, extras);
}

/** A resource that the client may read if it wants to. */
export function link(
  resource: { uri: string; name: string; title?: string; description?: string; mimeType?: string },
  extras?: Extras,
): Content {
  return new Content({ ...resource, type: "resource_link" }, extras);
}

export function contents({ uri, body, mimeType, meta }: ResourceContents): JsonObject {
  return { uri, mimeType, ...(typeof body === "string" ? { text: body } : { blob: base64(body) }), _meta: meta };
}

export function block(content: string | Content): JsonObject {
  return typeof content === "string" ? { type: "text", text: content } : content.toJSON();
}

/** Plain text is one message from the user. */
export function turns(messages: string | Message[]): JsonObject[] {
  const listed = typeof messages === "string" ? [{ role: "user", content: messages }] : messages;
  return listed.map(({ role, content }) => ({ role, content: block(content) }));
}
