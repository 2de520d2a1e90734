// The bundler, which comes with jco, and the little of its interface that is used here.

import { importTool } from "./project.ts";

export type Resolved = string | { id: string; external?: boolean } | null | undefined;

export interface PluginContext {
  resolve(id: string, importer: string | undefined, options: { skipSelf: boolean }): Promise<Resolved>;
}

export interface Plugin {
  name: string;
  resolveId?: (this: PluginContext, id: string, importer: string | undefined) => Resolved | Promise<Resolved>;
  load?: (id: string) => string | undefined;
  transform?: (code: string, id: string) => string | { code: string; map: null } | null | undefined;
}

export interface Chunk {
  code: string;
  map: { sources: string[]; mappings: string };
}

export interface Log {
  code?: string;
  message: string;
}

interface Rolldown {
  build: (options: object) => Promise<{ output: [Chunk] }>;
}

interface Experimental {
  ResolverFactory: new (options: object) => { sync(folder: string, id: string): { path?: string; error?: string } };
}

export const { build } = await importTool<Rolldown>("rolldown", "dist/index.mjs");
export const { ResolverFactory } = await importTool<Experimental>("rolldown", "dist/experimental-index.mjs");
