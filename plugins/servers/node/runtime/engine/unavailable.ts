// Stand-ins for what a plugin cannot have. They can be imported and extended, and throw when they are used.

export function unavailableError(name: string): Error {
  const error = new Error(`${name} is not available in a berth plugin`);
  return Object.assign(error, { code: "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM" });
}

export function unavailable(name: string): () => never {
  return function () {
    throw unavailableError(name);
  };
}

/** A package with native code. Each of its members is another stand-in. */
export function unavailablePackage(name: string): unknown {
  const get = (target: object, key: string | symbol): unknown => {
    if (typeof key === "symbol" || key in target || key === "then" || key === "__esModule") {
      return Reflect.get(target, key);
    }
    return unavailablePackage(name);
  };
  // An ES module's named imports are looked up in an object with the same prototype.
  const prototype = new Proxy({}, { get });
  return new Proxy(unavailable(`The native module ${name}`), { get, getPrototypeOf: () => prototype });
}
