import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Only a failing test waits this long. */
export const TIMEOUT_MS = 60_000;

/** Options for a test that only the long run has. */
export const ONLY_IN_FULL = { skip: !process.env.FULL && "set FULL=1" };

export const read = (path) => readFileSync(path, "utf8");
export const scratch = () => mkdtempSync(join(tmpdir(), "berth-"));

/** The environment without the developer's own settings for berth. */
export const plainEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(BERTH|OTEL)_/.test(name)),
);

/** Returns standard output, and throws with standard error if the program fails. */
export function run(program, args, options) {
  return execFileSync(program, args, { encoding: "utf8", stdio: "pipe", env: plainEnv, ...options });
}

/** Returns the first truthy value of `condition`. */
export async function until(what, condition) {
  const deadline = Date.now() + TIMEOUT_MS;
  while (Date.now() < deadline) {
    const value = await condition();
    if (value) return value;
    await sleep(100);
  }
  throw new Error(`gave up waiting for ${typeof what === "function" ? what() : what}`);
}

/** Starts a server, and waits until its output matches `ready`. */
export async function start(program, args, ready, env = {}) {
  const child = spawn(program, args, { env: { ...plainEnv, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const stop = () => (child.kill("SIGKILL"), exited);
  try {
    await until(program, () => ready.test(output) || child.exitCode !== null || child.signalCode !== null);
    if (!ready.test(output)) throw new Error(`${program} ended`);
  } catch (error) {
    await stop();
    throw new Error(`${error.message}:\n${output}`, { cause: error });
  }
  return { output, stop };
}

/** For a program that cannot be asked to choose its own port. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
