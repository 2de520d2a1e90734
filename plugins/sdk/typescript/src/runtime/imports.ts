// Stands for berth:plugin/host and wasi:filesystem/preopens in a plugin's bundle, so that top-level code can use them.

import * as host from "berth:plugin/host@1.0.0";
import * as preopens from "wasi:filesystem/preopens@0.2.12";

import { inInstanceOnly } from "./snapshot.ts";

export { caller, catalogChanged, clientCapabilities, log, progress } from "berth:plugin/host@1.0.0";
export { requestMeta, resourceUpdated, taskId } from "berth:plugin/host@1.0.0";

export const config = inInstanceOnly("settings", host.config);
export const secret = inInstanceOnly("secrets", host.secret);
export const getDirectories = inInstanceOnly("files", preopens.getDirectories);
