// Stands for berth:plugin/host in unit tests.

import type { Level } from "../context.ts";
import { current } from "./state.ts";

const ALL_CAPABILITIES = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };

export function caller(): string {
  return JSON.stringify(current().settings.caller ?? { kind: "anonymous" });
}

export function clientCapabilities(): string {
  return JSON.stringify(current().settings.clientCapabilities ?? ALL_CAPABILITIES);
}

export function requestMeta(): string {
  return JSON.stringify(current().settings.meta ?? {});
}

export function taskId(): string | undefined {
  return undefined;
}

export function progress(progress: number, total: number | undefined, message: string | undefined): void {
  current().progress.push({ progress, ...(total !== undefined && { total }), ...(message && { message }) });
}

export function log(level: Level, logger: string | undefined, data: string): void {
  current().logs.push({ level, data: JSON.parse(data), ...(logger && { logger }) });
}

export function resourceUpdated(uri: string): void {
  current().updatedResources.push(uri);
}

export function catalogChanged(): void {
  current().catalogChanges += 1;
}

export function config(name: string): string | undefined {
  return current().settings.config?.[name];
}

export function secret(name: string): string | undefined {
  return current().settings.secrets?.[name];
}
