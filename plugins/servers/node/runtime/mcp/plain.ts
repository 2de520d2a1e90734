// Quick checks for the usual request, which spare the SDKs several passes with their schemas. build/adapt.ts puts them
// in. They pass only what those schemas would pass unchanged; anything else goes to the schemas.

type Members = Record<string, unknown>;

function isObject(value: unknown): value is Members {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isId(value: unknown): boolean {
  return typeof value === "string" || Number.isSafeInteger(value);
}

export function isPlainParams(params: unknown): boolean {
  if (!isObject(params) || params.task !== undefined) return false;
  const meta = params._meta;
  if (meta === undefined) return true;
  if (!isObject(meta) || (meta.progressToken !== undefined && !isId(meta.progressToken))) return false;
  return !Object.keys(meta).some((key) => key.startsWith("io.modelcontextprotocol/"));
}

export function isPlainRequest(message: unknown): boolean {
  return (
    isObject(message) &&
    typeof message.method === "string" &&
    message.jsonrpc === "2.0" &&
    isId(message.id) &&
    isPlainParams(message.params) &&
    Object.keys(message).length === 4
  );
}

export function parseMessage(schema: { parse(value: unknown): unknown }, value: unknown): unknown {
  return isPlainRequest(value) ? value : schema.parse(value);
}
