// Spares the SDKs' schemas the messages whose outcome is plain.

/** For each guard of the SDKs, a member without which no message can pass it. */
const NEEDED: Record<string, string> = {
  JSONRPCNotification: "value?.method !== undefined",
  JSONRPCErrorResponse: "value?.error !== undefined",
  JSONRPCError: "value?.error !== undefined",
  JSONRPCResponse: "(value?.result !== undefined || value?.error !== undefined)",
  InitializeRequest: 'value?.method === "initialize"',
  InitializedNotification: 'value?.method === "notifications/initialized"',
};

/** The SDKs sort messages by trying schemas on them, and a schema that fails is costly: it describes each fault. */
function skipHopelessSchemas(code: string): string {
  const guard = new RegExp(
    `(?<=\\(value\\) => )(?:exports\\.)?(${Object.keys(NEEDED).join("|")})Schema\\d*\\.safeParse\\(value\\)\\.success`,
    "g",
  );
  return code.replace(guard, (check, name: string) => `${NEEDED[name]} && ${check}`);
}

/** See runtime/mcp/plain.ts. */
function passPlainRequests(code: string): string {
  const guard = (name: string): RegExp =>
    new RegExp(`(?<=\\(value\\) => )(?:exports\\.)?${name}Schema\\d*\\.safeParse\\(value\\)\\.success`, "g");
  return code
    .replace(guard("JSONRPCRequest"), "__berth.isPlainRequest(value) || value?.id !== undefined && $&")
    .replace(guard("JSONRPCResultResponse"), "value?.result !== undefined && (__berth.isPlainResponse(value) || $&)")
    .replace(guard("TaskAugmentedRequestParams"), "__berth.isPlainParams(value) || $&")
    .replace(/(?<=return )((?:types_js_1\.)?JSONRPCMessageSchema\d*)\.parse\(/g, "__berth.parseMessage($1, ");
}

/** The first two are for the 1.x SDK, and the others for 2.x. */
function passPlainCalls(code: string): string {
  return code
    .replace(
      /(?<=validatedRequest = )safeParse\d*\(CallToolRequestSchema\d*, request\)/g,
      "__berth.parsed(__berth.plainCall(request)) ?? $&",
    )
    .replace(
      /(?<=validationResult = )safeParse\d*\(CallToolResultSchema\d*, result\)/g,
      "__berth.parsed(__berth.plainResult(result)) ?? $&",
    )
    .replace(
      /(?<=raw\) => )[\w$]+\(getRequestSchema\(method\), raw\)/g,
      'method === "tools/call" && __berth.validated(__berth.plainCall(raw)) || $&',
    )
    .replace(
      /(?<=raw\) => )[\w$]+\(getResultSchema\(method\), raw\)/g,
      'method === "tools/call" && __berth.validated(__berth.plainResult(raw)) || $&',
    );
}

/** The 1.x SDK parses a call twice, first with the schema that came with the handler. */
function passPlainCallsToHandler(code: string): string {
  const wrapper = /const wrappedHandler = async \(request, extra\) => \{/.source;
  const firstStep = /\s*const validatedRequest = safeParse\d*\((CallToolRequestSchema\d*),/.source;
  return code
    .replace(new RegExp(wrapper + firstStep, "g"), "__berth.noteCallSchema($1); $&")
    .replace(
      /(?<=const parsed = )parseWithCompat\d*\(requestSchema, request\)/g,
      "__berth.plainCallFor(requestSchema, request) ?? $&",
    );
}

/** In this order, since `passPlainCalls` changes the text by which the one before it finds its place. */
export const SCHEMA_CHANGES = [skipHopelessSchemas, passPlainRequests, passPlainCallsToHandler, passPlainCalls];
