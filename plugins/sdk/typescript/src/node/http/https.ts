// node:https: unenv's classes, with a client that works.

import rest from "unenv/node/https";

import { client } from "./client.ts";

export * from "unenv/node/https";
export const { request, get } = client("https:");
export default { ...rest, request, get };
