// Resources, their URI templates, and skills.

import { contents, type ResourceContents } from "./content.ts";
import type { Files } from "./embed.ts";
import { base64, type JsonObject } from "./json.ts";

/** `ttlMs` is how long a client may cache the contents. */
export type ResourceOutput = string | Uint8Array | { contents: ResourceContents[]; ttlMs?: number };

/** One of a template's resources, as lists show it. */
export interface ListedResource {
  uri: string;
  name: string;
  title?: string;
  description?: string;
}

const BINARY_TYPES: Record<string, string> = {
  gif: "image/gif",
  jpeg: "image/jpeg",
  jpg: "image/jpeg",
  pdf: "application/pdf",
  png: "image/png",
  webp: "image/webp",
};

export function resourceResult(output: ResourceOutput, uri: string, mimeType: string): JsonObject {
  if (typeof output === "string" || output instanceof Uint8Array) {
    return { contents: [contents({ uri, body: output, mimeType })] };
  }
  return { contents: output.contents.map((item) => contents({ mimeType, ...item })), ttlMs: output.ttlMs };
}

export function skillFiles(files: Files): JsonObject {
  const file = (name: string, body: string | Uint8Array): JsonObject => {
    if (typeof body === "string") return { text: body };
    const extension = name.slice(name.lastIndexOf(".") + 1).toLowerCase();
    return { blob: base64(body), mimeType: BINARY_TYPES[extension] ?? "application/octet-stream" };
  };
  return Object.fromEntries(Object.entries(files).map(([name, body]) => [name, file(name, body)]));
}
