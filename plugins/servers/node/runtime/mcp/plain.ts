// Quick checks for the usual call, which spare the SDKs several passes with their schemas. build/adapt/ puts them
// in. They pass only what those schemas would pass unchanged; anything else goes to the schemas.

type Members = Record<string, unknown>;

const { getPrototypeOf, hasOwn, keys, prototype: OBJECT } = Object;
const { isArray } = Array;
const { isSafeInteger } = Number;

/** The SDKs check a request up to three times on its way to the handler. The 1.x SDK checks its own copy of a call. */
let lastRequest: unknown = {};
let lastCall: unknown = {};

/** Whether it is like what JSON.parse makes of an object. */
function isObject(value: unknown): value is Members {
  return value != null && getPrototypeOf(value) === OBJECT;
}

/** The schemas drop a member named `__proto__`. */
function isRecord(value: unknown): boolean {
  return isObject(value) && !hasOwn(value, "__proto__");
}

function isId(value: unknown): boolean {
  return isSafeInteger(value) || typeof value === "string";
}

function isReserved(key: string): boolean {
  return key.startsWith("io.modelcontextprotocol/");
}

function isPlainMeta(meta: unknown): boolean {
  if (!isObject(meta) || (meta.progressToken !== undefined && !isId(meta.progressToken))) return false;
  return !keys(meta).some(isReserved);
}

export function isPlainParams(params: unknown): boolean {
  return isObject(params) && params.task === undefined && (params._meta === undefined || isPlainMeta(params._meta));
}

export function isPlainRequest(message: unknown): boolean {
  return (
    message === lastRequest ||
    (isObject(message) &&
      typeof message.method === "string" &&
      message.jsonrpc === "2.0" &&
      isId(message.id) &&
      isPlainParams(message.params) &&
      keys(message).length === 4)
  );
}

export function parseMessage(schema: { parse(value: unknown): unknown }, value: unknown): unknown {
  if (!isPlainRequest(value)) return schema.parse(value);
  lastRequest = value;
  return value;
}

/** What the schema makes of a tool's call, if that is plain. */
export function plainCall(request: { method?: unknown; params: Members }): object | undefined {
  if (request === lastCall) return request;
  const params = request.params;
  if (request.method !== "tools/call" || !isPlainParams(params)) return undefined;
  const _meta = params._meta;
  const name = params.name;
  const args = params.arguments;
  if (typeof name !== "string" || !isRecord(args)) return undefined;
  if (keys(params).length !== (_meta === undefined ? 2 : 3)) return undefined;
  const copy = _meta === undefined ? { name, arguments: args } : { _meta, name, arguments: args };
  const call = { method: "tools/call", params: copy };
  lastCall = call;
  return call;
}

/** The 1.x SDK lets a server give its own schema for calls, which must run. */
const usualCallSchemas = new WeakSet<object>();

export function noteCallSchema(schema: object): void {
  usualCallSchemas.add(schema);
}

export function plainCallFor(schema: object, request: { params: Members }): object | undefined {
  return usualCallSchemas.has(schema) ? plainCall(request) : undefined;
}

function isText(block: unknown): boolean {
  return isObject(block) && block.type === "text" && typeof block.text === "string" && keys(block).length === 2;
}

function isResultKey(key: string): boolean {
  return key === "content" || key === "isError" || key === "structuredContent";
}

/** What the schema makes of a tool's result, if that has only text and data. */
export function plainResult(result: unknown): object | undefined {
  if (!isObject(result)) return undefined;
  const content = result.content;
  if (!isArray(content)) return undefined;
  for (let i = 0; i < content.length; i++) if (!isText(content[i])) return undefined;
  const names = keys(result);
  if (names.length === 1) return { content };
  const { isError, structuredContent } = result;
  const isPlain =
    (isError === undefined || typeof isError === "boolean") &&
    (structuredContent === undefined || isRecord(structuredContent)) &&
    names.every(isResultKey);
  return isPlain ? { ...result } : undefined;
}

export function isPlainResponse(message: Members): boolean {
  const result = message.result;
  if (!isObject(result) || result._meta !== undefined) return false;
  return message.jsonrpc === "2.0" && isId(message.id) && keys(message).length === 3;
}

/** A success in the form of the 1.x SDK. */
export function parsed(data: object | undefined): object | undefined {
  return data && { success: true, data };
}

/** The same for 2.x. */
export function validated(value: object | undefined): object | undefined {
  return value && { ok: true, value };
}
