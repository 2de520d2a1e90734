// The host's errors in the shape that Node's `fetch` gives: a TypeError whose cause has a code.

import type * as http from "berth:runtime/http@1.0.0";

const CODES: Record<http.Error["cause"], string> = {
  invalid: "UND_ERR_INVALID_ARG",
  denied: "EACCES",
  timeout: "ETIMEDOUT",
  connection: "ECONNRESET",
  tls: "ERR_TLS_HANDSHAKE",
  redirects: "ERR_TOO_MANY_REDIRECTS",
  decoding: "Z_DATA_ERROR",
  "too-large": "UND_ERR_RES_EXCEEDED_MAX_SIZE",
};

/** @param summary Node's words: before the response's head, or after it. */
export function networkError(summary: "fetch failed" | "terminated", error: http.Error): TypeError {
  const cause = Object.assign(new Error(error.message), { name: "HttpClientError", code: codeOf(error) });
  // Libraries retry on the bare summary. A refusal by berth is final, and its text says what to change.
  const isRefusal = error.cause === "denied" || error.cause === "too-large" || error.cause === "invalid";
  return new TypeError(isRefusal ? `${summary}: ${error.message}` : summary, { cause });
}

function codeOf({ cause, message }: http.Error): string {
  if (cause === "connection" && /refused/i.test(message)) return "ECONNREFUSED";
  if (cause === "connection" && /\bdns\b|resolve|look ?up/i.test(message)) return "ENOTFOUND";
  return CODES[cause];
}
