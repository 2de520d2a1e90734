// The globals that Node's modules take while they load.

import buffer from "./node/buffer.ts";
import process from "./node/process.ts";
import url from "./web/url.ts";

Object.assign(globalThis, { Buffer: buffer.Buffer, process }, url);
