// What AsyncLocalStorage carries from a piece of work to those that it starts.

/** The value of each AsyncLocalStorage. It is never changed in place. */
export type Context = ReadonlyMap<object, unknown> | undefined;

export const current: { context: Context } = { context: undefined };

export function runInContext<T>(context: Context, work: () => T): T {
  const outer = current.context;
  current.context = context;
  try {
    return work();
  } finally {
    current.context = outer;
  }
}
