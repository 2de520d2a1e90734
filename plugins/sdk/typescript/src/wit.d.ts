// The imports of the plugin world, as jco presents them.

declare module "berth:plugin/host@1.0.0" {
  export function caller(): string;
  export function clientCapabilities(): string;
  export function requestMeta(): string;
  export function taskId(): string | undefined;
  export function progress(progress: number, total: number | undefined, message: string | undefined): void;
  export function log(level: string, logger: string | undefined, data: string): void;
  /** Tells subscribers that a resource changed. */
  export function resourceUpdated(uri: string): void;
  /** Has the host rebuild the manifest, and tell clients which lists changed, before it answers this call. */
  export function catalogChanged(): void;
  /** A value of the plugin's `config` setting. */
  export function config(name: string): string | undefined;
  /** A secret that the plugin's settings grant it. */
  export function secret(name: string): string | undefined;
}

declare module "berth:plugin/kv@1.0.0" {
  export function get(key: string): { value: Uint8Array; version: bigint } | undefined;
  export function set(key: string, value: Uint8Array, ttlMs: bigint | undefined): bigint;
  export function compareAndSwap(
    key: string,
    expected: bigint | undefined,
    value: Uint8Array,
    ttlMs: bigint | undefined,
  ): bigint;
  function remove(key: string): void;
  export { remove as delete };
  export function listKeys(prefix: string, after: string | undefined): string[];
}
