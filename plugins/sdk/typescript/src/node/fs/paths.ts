// Node's paths as paths below the one preopened folder, `/`.

// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- an import cannot load ambient modules
/// <reference path="./wit.d.ts" />

import { type Descriptor, getDirectories } from "wasi:filesystem/preopens@0.2.12";

import { attempt, systemError } from "./errors.ts";

export type Path = string | URL | Uint8Array;

export const FOLLOW = { symlinkFollow: true };

let preopen: Descriptor | undefined;

export function textOf(path: Path): string {
  if (typeof path === "string") return path;
  if (path instanceof Uint8Array) return new TextDecoder().decode(path);
  if ((path as URL | undefined)?.protocol === "file:") return decodeURIComponent(path.pathname);
  const error = new TypeError("a path must be a string, a Buffer or a file: URL");
  throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
}

/** There are no links, so `..` can be resolved in the text. */
export function absolute(path: Path): string {
  const text = textOf(path);
  const folder = text.startsWith("/") ? "" : ((globalThis.process as Partial<typeof process>)?.cwd?.() ?? "");
  const segments: string[] = [];
  for (const segment of `${folder}/${text}`.split("/")) {
    if (segment === "..") segments.pop();
    else if (segment !== "" && segment !== ".") segments.push(segment);
  }
  return `/${segments.join("/")}`;
}

export function relativeToRoot(path: Path): string {
  return absolute(path).slice(1) || ".";
}

/** Runs a call on the root folder, with the path as that call takes it. */
export function at<T>(syscall: string, path: Path, action: (root: Descriptor, below: string) => T): T {
  const text = textOf(path);
  const root = (preopen ??= getDirectories().find(([, name]) => name === "/")?.[0]);
  if (!root || text === "") throw systemError("no-entry", syscall, text);
  return attempt(syscall, text, () => action(root, relativeToRoot(text)));
}
