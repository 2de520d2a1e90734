import type { AbortSignal } from "./abort.ts";
import { takeContent } from "./body.ts";
import { type Bytes, free, fromLatin1 } from "./bytes.ts";
import { inMemory } from "./content.ts";
import { networkError } from "./errors.ts";
import { pairsOf } from "./headers.ts";
import { Request, type RequestInit, signalOf } from "./request.ts";
import { receivedResponse, type Response } from "./response.ts";
import { allowsBody, isRedirect } from "./status.ts";
import { abortReason, Transfer } from "./transfer.ts";

const NO_BODY = new Uint8Array();

export async function fetch(input: Request | URL | string, init?: RequestInit | null): Promise<Response> {
  const request = new Request(input, init);
  const { method, redirect } = request;
  const signal = signalOf(request);
  if (signal?.aborted) throw abortReason(signal);
  const url = withoutFragment(request.url);
  if (url.startsWith("data:")) return dataResponse(url);

  // The host takes a body whole, so a stream is read to its end first.
  let body = takeContent(request)?.readAll() ?? NO_BODY;
  if (body instanceof Promise) body = await unlessAborted(body, signal);
  const headers = pairsOf(request.headers);
  const followRedirects = redirect === "follow";
  const transfer = new Transfer({ method, url, headers, body, followRedirects, decompress: true }, signal);
  free(body);

  const head = await transfer.head();
  if (redirect === "error" && isRedirect(head.status)) {
    const error = networkError("fetch failed", { cause: "redirects", message: "unexpected redirect" });
    transfer.cancel(error);
    throw error;
  }
  if (head.url !== url) head.url = withoutFragment(new URL(head.url).href);
  const hasBody = method !== "HEAD" && allowsBody(head.status);
  return receivedResponse(head, head.url !== url, hasBody ? transfer : undefined);
}

function withoutFragment(url: string): string {
  const start = url.indexOf("#");
  return start < 0 ? url : url.slice(0, start);
}

async function unlessAborted(reading: Promise<Bytes>, signal: AbortSignal | undefined): Promise<Bytes> {
  if (!signal) return reading;
  let onAbort = (): void => undefined;
  const aborting = new Promise<Bytes>((resolve) => (onAbort = () => resolve(NO_BODY)));
  signal.addEventListener("abort", onAbort);
  const bytes = await Promise.race([reading, aborting]).finally(() => signal.removeEventListener("abort", onAbort));
  if (signal.aborted) throw abortReason(signal);
  return bytes;
}

function dataResponse(url: string): Response {
  const [, type, base64, data] = /^data:([^,]*?)(;base64)?,(.*)$/is.exec(url) ?? [];
  if (data === undefined) throw networkError("fetch failed", { cause: "invalid", message: "a data URL needs a comma" });
  const text = data.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  const bytes = fromLatin1(base64 ? atob(text) : text);
  const content = inMemory(() => bytes.slice());
  const headers: [string, string][] = [["content-type", type || "text/plain;charset=US-ASCII"]];
  return receivedResponse({ status: 200, url, headers }, false, content);
}
