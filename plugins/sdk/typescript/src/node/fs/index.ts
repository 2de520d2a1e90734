// node:fs over wasi:filesystem: the build's read-only files, and /tmp.

import * as callbacks from "./callbacks.ts";
import { constants } from "./constants.ts";
import promises from "./promises.ts";
import { Dirent, Stats } from "./stats.ts";
import { createReadStream, createWriteStream } from "./streams.ts";
import * as sync from "./sync.ts";

Object.assign(sync.realpathSync, { native: sync.realpathSync });

export * from "./callbacks.ts";
export * from "./sync.ts";
export { constants, createReadStream, createWriteStream, Dirent, promises, Stats };
export default { ...sync, ...callbacks, constants, createReadStream, createWriteStream, Dirent, promises, Stats };
