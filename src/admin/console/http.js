// One request to the admin listener, with its failures as problems.

import { parseExactly } from "./json.js";

/** These take the place of HTTP's phrases, like "Unprocessable Entity". */
const TITLES = {
  400: "Not accepted",
  401: "Not signed in",
  403: "Not allowed",
  404: "Not found",
  409: "Conflict",
  412: "Changed by somebody else",
  413: "Too large",
  422: "Not accepted",
  429: "Over a limit",
  507: "The store is full",
};

/** A place in JSON that the console wrote means nothing to whoever filled in a form. One in an upload does. */
const JSON_POSITION = / at line \d+ column \d+$/;

export class Problem extends Error {
  constructor({ title, status, detail, callId }) {
    super(detail);
    Object.assign(this, { title, status, callId });
  }
}

async function problemOf(response, sentJson) {
  const { status } = response;
  // A proxy's error page is not a problem document.
  const problem = await response.json().catch(() => null);
  const detail = String(problem?.detail ?? `The answer had the status ${status}, and gave no reason.`);
  return new Problem({
    title: TITLES[status] ?? "berth could not do this",
    status,
    detail: sentJson ? detail.replace(JSON_POSITION, "") : detail,
    callId: problem?.call_id,
  });
}

/** Throws unless it succeeds. `url` is relative to the console's. A body that is not a Blob is sent as JSON. */
export async function exchange(method, url, body, { headers, signal } = {}) {
  const isFile = body instanceof Blob;
  const response = await fetch(url, {
    method,
    headers: new Headers({ ...headers, "content-type": isFile ? "application/octet-stream" : "application/json" }),
    body: isFile ? body : JSON.stringify(body),
    cache: "no-store",
    signal,
  }).catch(() => {
    throw new Problem({ title: "No answer", detail: "berth cannot be reached." });
  });
  if (!response.ok) throw await problemOf(response, !isFile);
  return response;
}

/** As JSON, whose numbers keep their digits if it is `exact`, or else `asBlob`. */
export async function readBody(response, { exact, asBlob } = {}) {
  if (asBlob) return response.blob();
  if (response.status === 204) return null;
  return exact ? parseExactly(await response.text()) : response.json();
}

export const send = async (method, url, body) => readBody(await exchange(method, url, body));
