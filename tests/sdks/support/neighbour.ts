// Another tenant of the same daemon, which runs the hostile plugin.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type { Daemon } from "./daemon.ts";

const HOSTILE = join(import.meta.dirname, "../../../plugins/dist/hostile.wasm");
const TENANT = "/v1/tenants/neighbour";

export class Neighbour {
  readonly #daemon: Daemon;
  readonly #left = new AbortController();
  readonly #answers = new Set<string>();

  private constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  static async join(daemon: Daemon): Promise<Neighbour> {
    const limits = { memory_bytes: 2 ** 32, instance_memory_bytes: 2 ** 32 };
    await daemon.operator("PUT", TENANT, { limits });
    await daemon.cli(".", "push", "neighbour/tools", HOSTILE);
    return new Neighbour(daemon);
  }

  keepCalling(clients: number, name: string, args: object): void {
    const { signal } = this.#left;
    const repeat = async () => {
      while (!signal.aborted) {
        const calling = this.#daemon.operator(
          "POST",
          `${TENANT}/servers/tools/call`,
          { name, arguments: args },
          signal,
        );
        await calling.catch((error: unknown) => this.#answers.add(String(error)));
        await sleep(500);
      }
    };
    for (let client = 0; client < clients; client += 1) void repeat();
  }

  wasShortOf(resource: "memory" | "instances"): boolean {
    const sign = resource === "memory" ? "short of memory" : "no instance is free";
    return [...this.#answers].some((answer) => answer.includes(sign));
  }

  async leave(): Promise<void> {
    this.#left.abort();
    await this.#daemon.operator("DELETE", TENANT, {});
  }
}
