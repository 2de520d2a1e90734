// The SDKs pass a call through a dozen async layers. These changes let it go straight through them, unless the tool
// has to wait or another microtask is to run first. The server's own awaits stay as they are.

const COMMENTS = /\s*(?:\/\/.*\n\s*)*/.source;
const STATEMENT_START = `[;{}]${COMMENTS}`;

/** A pattern for `text` where it follows `before`. Looking behind every character would take far longer. */
function after(before: string, text: string): RegExp {
  return new RegExp(`(?=${text})(?<=${before})${text}`, "g");
}

/** The layers that the SDKs await. */
const LAYERS = [
  /this\.(?:validateTool(?:In|Out)put|executeToolHandler|_invokeInputRequiredCapableHandler)/,
  /validateStandardSchema\d*|schema\["~standard"\]\.validate/,
  /safeParseAsync\d*(?=\(schemaToParse)|(?:z4mini|v3Schema)\.safeParseAsync/,
  /handler(?=\(request, ctxForHandler)|Promise\.resolve(?=\((?:typedHandler\(|handler\(request, extra))/,
  /capturedTransport\?\.send(?=\(response)/,
];

/** See `isReady` in runtime/engine/async.ts. */
function skipNeedlessWaits(code: string): string {
  const layer = LAYERS.map(({ source }) => source).join("|");
  const args = /\((?:[^()\n]|\([^()\n]*\))*\)/.source;
  const awaited = after(` = |return |${STATEMENT_START}`, `await ((?:${layer})${args})(?=;)`);
  // Two async functions of 2.x return a promise, which also waits for it.
  const returned = /(?<=return )(?:tool\.executor\(args, ctx\)|this\._wire\.send\(message, options\))(?=;)/g;
  return code
    .replace(awaited, "__berth.isReady($1) ? __berth.tested.value : await __berth.tested.value")
    .replace(returned, "(__berth.isReady($&), __berth.tested.value)");
}

/** This loop of 2.x waits only to keep messages in order. Its turn in the queue would hold up the call's layers. */
function skipWaitForDelivery(code: string): string {
  return code.replace(
    after(/const message = queue\.shift\(\);\s*try \{\s*/.source, /await processMessage\(message\);/.source),
    "const done = processMessage(message); if (!__berth.isFulfilled(done)) await done;",
  );
}

/** See runtime/mcp/chain.ts. Each pattern begins a statement, so nothing keeps the chain. */
function shortenChain(code: string): string {
  const start = /Promise\.resolve\(\)/.source;
  const handler = /\.then\(\(\) => (?:\{[^]{0,800}?\.then\(\(\) => )?handler\(request, (?:fullExtra|ctx)\)\)/.source;
  const head = `${start}(?=\\)?${COMMENTS}${handler})`;
  // A scope of the 2.x SDK is given the chain, and so needs a real promise.
  const inScope = STATEMENT_START + /runInScope\(scope, \(\) => /.source;
  return code
    .replace(after(`${STATEMENT_START}(?:\\(relatedTaskLookup \\?\\? )?`, head), "__berth.startChain()")
    .replace(after(inScope, head), "(scope === undefined ? __berth.startChain() : $&)");
}

/** The 2.x SDK joins, filters and maps two lists in each call, which are usually empty. */
function skipNoMiddleware(code: string): string {
  return code.replace(
    /(?<=return )\[\.\.\.(this\._extensionMiddleware), \.\.\.(this\._requestMiddleware)\]\.filter\(/g,
    "$1.length + $2.length === 0 ? [] : $&",
  );
}

export const DISPATCH_CHANGES = [skipNeedlessWaits, skipWaitForDelivery, shortenChain, skipNoMiddleware];
