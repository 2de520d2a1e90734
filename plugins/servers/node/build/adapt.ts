// Changes to the official MCP SDKs' code, wherever it is found: a package that is published as one bundle has a copy.
// Where a pattern does not match, the code runs as it is.

import { DISPATCH_CHANGES } from "./adapt/dispatch.ts";
import { SCHEMA_CHANGES } from "./adapt/schemas.ts";
import { STDIO_CHANGES } from "./adapt/stdio.ts";

/**
 * On a connection of 2025 the 2.x SDK asks an `input_required` result's questions itself, one request each, and drops
 * their keys. The host takes the result as it is, and passes it on to clients of either era.
 */
function passOnInputRequired(code: string): string {
  return code.replace(/await this\._legacyInputRequiredShim\(\)\.fulfill\((?:[\w$]+, ?){4}([\w$]+)\)/g, "$1");
}

const CHANGES = [...SCHEMA_CHANGES, ...STDIO_CHANGES, ...DISPATCH_CHANGES, passOnInputRequired];

/** Each file of the SDKs that is changed has one of these. */
const SIGNS = /JSONRPC|CallToolResultSchema|processReadBuffer|validateToolInput|isZ4Schema|_legacyInputRequiredShim/;

export function adapt(code: string): string {
  return SIGNS.test(code) ? CHANGES.reduce((changed, change) => change(changed), code) : code;
}
