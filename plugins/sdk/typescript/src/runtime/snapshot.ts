// What top-level code wanted at build time that only a running instance has.

export const snapshot = {
  isBeingTaken: true,
  /** The environment variables that it looked up. `*` stands for a list of them all. */
  variables: new Set<string>(),
  /** Anything else that it used, such as "files". */
  needs: undefined as string | undefined,
};

/** A call to the host would end the build. In its place, this has each instance run the top-level code. */
export function inInstanceOnly<Args extends unknown[], T>(what: string, call: (...args: Args) => T): typeof call {
  return (...args) => {
    if (!snapshot.isBeingTaken) return call(...args);
    snapshot.needs = what;
    throw new Error(`there are no ${what} at build time`);
  };
}
