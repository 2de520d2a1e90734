// A small Linux machine, as far as a plugin can tell.

import { constants } from "unenv/node/os";

import { now } from "../engine/timers.ts";
import process from "./process.ts";

const homedir = (): string => process.env.HOME ?? "/tmp";

export default {
  constants,
  EOL: "\n",
  devNull: "/dev/null",
  arch: () => process.arch,
  machine: () => process.arch,
  platform: () => process.platform,
  type: () => "Linux",
  release: () => "0.0.0",
  version: () => "berth",
  hostname: () => "berth",
  endianness: () => "LE",
  homedir,
  tmpdir: () => "/tmp",
  userInfo: () => ({ uid: 1000, gid: 1000, username: "plugin", homedir: homedir(), shell: null }),
  availableParallelism: () => 1,
  cpus: () => [{ model: "wasm32", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }],
  loadavg: () => [0, 0, 0],
  uptime: () => now() / 1000,
  totalmem: process.constrainedMemory,
  freemem: process.availableMemory,
  networkInterfaces: () => ({}),
};
