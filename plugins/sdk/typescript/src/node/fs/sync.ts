// The synchronous functions, from which the other two forms are made.

export { closeSync, fstatSync, fsyncSync, ftruncateSync, openSync, readSync, writeSync } from "./descriptors.ts";
export { accessSync, appendFileSync, chmodSync, copyFileSync, existsSync, readFileSync } from "./files.ts";
export { readlinkSync, realpathSync, renameSync, statSync, symlinkSync, truncateSync } from "./files.ts";
export { chmodSync as utimesSync, statSync as lstatSync, unlinkSync, writeFileSync } from "./files.ts";
export { cpSync, mkdirSync, mkdtempSync, readdirSync, rmdirSync, rmSync } from "./folders.ts";
