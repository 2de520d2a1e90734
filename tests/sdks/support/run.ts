import assert from "node:assert/strict";
import { execFile } from "node:child_process";

/** Returns a command's output. If it fails, all that it printed is in the error. */
export async function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  // With this variable, a `node --test` below this one would run no file.
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  const { error, output } = await new Promise<{ error: Error | null; output: string }>((resolve) => {
    execFile(command, args, { cwd, env, maxBuffer: 1 << 24 }, (error, output) => resolve({ error, output }));
  });
  assert.ok(!error, `${error?.message}\n${output}`);
  return output;
}
