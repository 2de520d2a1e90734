// Stack traces in V8's form, which libraries print and parse.

const CALL_SITE_DEFAULTS = {
  getThis: undefined,
  getTypeName: null,
  getMethodName: null,
  getEvalOrigin: undefined,
  isEval: false,
  isToplevel: true,
  isConstructor: false,
  isAsync: false,
};

function describe(this: NodeJS.CallSite): string {
  const place = this.isNative() ? "native" : `${this.getFileName()}:${this.getLineNumber()}:${this.getColumnNumber()}`;
  return `${this.getFunctionName() ?? "<anonymous>"} (${place})`;
}

export function completeCallSites(): void {
  Error.prepareStackTrace = (_, sites) => sites;
  const [site] = new Error().stack as unknown as object[];
  const prototype = Object.getPrototypeOf(site) as Record<string, unknown>;
  for (const [name, value] of Object.entries(CALL_SITE_DEFAULTS)) prototype[name] ??= () => value;
  Object.defineProperty(prototype, "toString", { value: describe });
  // The engine's own form leaves out the error's name and message.
  Error.prepareStackTrace = (error, sites) =>
    [`${error.name}: ${error.message}`, ...sites.map(String)].join("\n    at ");
}
