import { required } from "./derived.ts";

/** Files by their path within a folder: text if they are UTF-8, else bytes. */
export type Files = Record<string, string | Uint8Array>;

/**
 * The files of a folder, read at build time, except for dot-files.
 * @param folder A string literal, relative to the calling file.
 * @param derived Added by the build.
 */
export function embed(folder: string, derived?: Record<string, string | { base64: string }>): Files {
  const decode = (encoded: string): Uint8Array => Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0));
  const files = Object.entries(required(derived, `embed("${folder}")`));
  return Object.fromEntries(files.map(([name, file]) => [name, typeof file === "string" ? file : decode(file.base64)]));
}
