// What Node's own modules have, as the build found in the Node that ran it.

export interface ModuleOutline {
  functions: string[];
  /** Members that are plain data, such as `constants`. */
  data: Record<string, unknown>;
}

declare const NODE_MODULES: Record<string, ModuleOutline>;

export const outlines = NODE_MODULES;

export function constantsOfNode(module: string): Record<string, unknown> {
  return outlines[module]?.data ?? {};
}
