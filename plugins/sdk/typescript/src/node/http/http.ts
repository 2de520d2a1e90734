// node:http: unenv's constants and classes, with a client that works.

// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- an import cannot load ambient modules
/// <reference path="./unenv.d.ts" />

import rest from "unenv/node/http";

import { client, ClientRequest, IncomingMessage } from "./client.ts";

export * from "unenv/node/http";
export { ClientRequest, IncomingMessage };
export const { request, get } = client("http:");

export function validateHeaderName(name: string): void {
  new Headers().has(name);
}

export function validateHeaderValue(name: string, value: unknown): void {
  new Headers().set(name, String(value));
}

export default { ...rest, ClientRequest, IncomingMessage, request, get, validateHeaderName, validateHeaderValue };
