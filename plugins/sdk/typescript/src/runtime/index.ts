// What surrounds a plugin's own bundle. The entry module that the build writes calls `start`.

import "../fetch/install.ts";
import "./entropy.ts";

import type { World } from "../component.ts";
import { Transfer } from "../fetch/transfer.ts";
import { env, missedVariable } from "./environment.ts";
import { snapshot } from "./snapshot.ts";
import { mapStacks, type Origins } from "./stack.ts";

export * from "./imports.ts";

/** Runs the top-level code of the plugin and its packages. */
type Load = (receive: (world: World) => void) => Promise<void>;

// For libraries that look for `globalThis.process`. Code that names `process` itself gets a fuller one.
Object.assign(globalThis, { process: { env, versions: {}, argv: [] } });

/**
 * Loads the plugin into the snapshot. If its top-level code wanted files, settings, or a variable that turns out to be
 * set, each instance loads it again before its first call.
 */
export async function start(load: Load, origins: Origins): Promise<World> {
  mapStacks(origins);
  let plugin: World | undefined;
  const run = (): Promise<void> => load((loaded) => (plugin = loaded));
  await run().catch(reportAtBuildTime);
  if (snapshot.needs) console.log(`Top-level code uses ${snapshot.needs}: each instance will run it.`);
  snapshot.isBeingTaken = false;

  let isReady = plugin !== undefined && !snapshot.needs && snapshot.variables.size === 0;
  const prepare = async (): Promise<void> => {
    if (!plugin || snapshot.needs || missedVariable()) await run().catch(reportAndThrow);
    isReady = true;
  };
  const world: World = {
    describe: () => (isReady ? (plugin as World).describe() : prepare().then(world.describe)),
    handle: (request) => {
      if (!isReady) return prepare().then(() => world.handle(request));
      const outcome = (plugin as World).handle(request);
      return "tag" in outcome ? outcome : outcome.finally(() => Transfer.cancelUnread());
    },
  };
  return world;
}

function reportAtBuildTime(error: unknown): void {
  if (snapshot.needs) return;
  if (snapshot.variables.size === 0) reportAndThrow(error);
  const names = [...snapshot.variables].join(", ");
  console.log(`Top-level code failed without ${names}: each instance will run it. It said:`, error);
}

function reportAndThrow(error: unknown): never {
  console.error("The plugin's top-level code failed:", error);
  throw error;
}
