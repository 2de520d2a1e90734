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

/** A template's variables in a URI, or undefined if the URI does not fit. */
export type Matcher = (uri: string) => Record<string, string> | undefined;

/** The host does not say which template matched, and gives no variables for a URI that is also listed. */
export function matcher(template: string): Matcher {
  const path = template.replace(/\{[?&][^}]*\}/g, "");
  const names: string[] = [];
  const parts = path.split(/\{([^}]*)\}/).map((part, index) => {
    if (index % 2 === 0) return part.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
    names.push(part.replace("+", ""));
    return part.startsWith("+") ? "(.+?)" : "([^/?#]+?)";
  });
  const pattern = new RegExp(`^${parts.join("")}${path === template ? "" : "(?:\\?(.*))?"}$`);
  return (uri) => {
    const values = pattern.exec(uri)?.slice(1);
    if (!values) return undefined;
    const variables = Object.fromEntries(new URLSearchParams(values[names.length] ?? ""));
    names.forEach((name, index) => (variables[name] = percentDecoded(values[index] ?? "")));
    return variables;
  };
}

/** Unlike `decodeURIComponent`, this does not throw at a stray `%`. */
function percentDecoded(text: string): string {
  return new URLSearchParams(`v=${text.replace(/[+&]/g, encodeURIComponent)}`).get("v") ?? "";
}

export function skillFiles(files: Files): JsonObject {
  const file = (name: string, body: string | Uint8Array): JsonObject => {
    if (typeof body === "string") return { text: body };
    const extension = name.slice(name.lastIndexOf(".") + 1).toLowerCase();
    return { blob: base64(body), mimeType: BINARY_TYPES[extension] ?? "application/octet-stream" };
  };
  return Object.fromEntries(Object.entries(files).map(([name, body]) => [name, file(name, body)]));
}
