// The server's modules. The bundle calls these in place of esbuild's helpers, so that each can be loaded by its path.

import { observe, snapshot } from "./snapshot.ts";

type Load = () => unknown;

interface Module {
  id: string;
  filename: string;
  exports: unknown;
  children: Module[];
  paths: string[];
}

export const modules = {
  /** By their paths in the plugin's files. */
  loaders: new Map<string, Load>(),
  /** For the files that `require` may be asked for at run time: a function that returns their exports. */
  exporters: new Map<string, Load>(),
  entry: "",
  /** What `require.main` is. */
  main: undefined as Module | undefined,
};

function register(path: string, load: Load): Load {
  const observed = (): unknown => (snapshot.isBeingMade ? observe(path, load) : load());
  modules.loaders.set(path, observed);
  return observed;
}

/** `definition` has one member: the module's path, and its top-level code. */
export function defineEsModule(definition: Record<string, Load>): Load {
  const [path, body] = Object.entries(definition)[0]!;
  let hasBegun = false;
  let result: unknown;
  let failure: { error: unknown } | undefined;
  return register(path, () => {
    if (failure) throw failure.error;
    if (hasBegun) return result;
    hasBegun = true;
    try {
      result = body();
    } catch (error) {
      failure = { error };
      throw error;
    }
    return result;
  });
}

export function defineCommonJsModule(definition: Record<string, (exports: unknown, module: Module) => void>): Load {
  const [path, body] = Object.entries(definition)[0]!;
  let module: Module | undefined;
  return register(path, () => {
    if (module) return module.exports;
    module = { id: path, filename: path, exports: {}, children: [], paths: [] };
    if (path === modules.entry) modules.main = module;
    try {
      body.call(module.exports, module.exports, module);
    } catch (error) {
      module = undefined;
      throw error;
    }
    return module.exports;
  });
}
