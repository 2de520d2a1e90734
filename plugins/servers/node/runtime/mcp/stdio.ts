// The connection to a server that reads its standard input.

import { log } from "../engine/log.ts";
import { encodeUtf8 } from "../engine/text.ts";
import { adopt } from "../node/buffer.ts";
import { stdin, stdout } from "../node/stdio.ts";
import { handOver } from "./lines.ts";

export function readsStdin(): boolean {
  return stdin.listenerCount("data") + stdin.listenerCount("readable") > 0;
}

const state = Reflect.get(stdin, "_readableState") as Record<string, unknown>;
const emitter = stdin as unknown as { _events: { data?: unknown } };
const ownWrite: unknown = Reflect.get(stdout, "write");

let onMessage: ((message: string) => void) | undefined;

export function sendToStdin(message: string): void {
  // While bytes are flowing, `push` would only emit the chunk and ask for the next one, at several times the cost.
  const isFlowing = state.flowing && state.dataEmitted && state.length === 0 && !state.decoder && !state.destroyed;
  if (isFlowing && handOver(message, emitter._events.data)) return;
  // A line break in JSON is only white space, but here it would end the message.
  const chunk = adopt(encodeUtf8(`${message.replaceAll("\n", " ")}\n`));
  if (!isFlowing || !stdin.emit("data", chunk)) stdin.push(chunk);
}

/** Takes a message that an SDK is about to write. Returns false if the server would see that write, or it fails. */
export function takeMessage(stream: { write: unknown }, message: { jsonrpc?: unknown }): boolean {
  if (stream !== stdout || stream.write !== ownWrite || message?.jsonrpc !== "2.0" || !onMessage) return false;
  try {
    onMessage(JSON.stringify(message));
    return true;
  } catch {
    return false;
  }
}

/** The SDKs write `jsonrpc` first, or last but for the id. Any other line is parsed to be sure. */
function isMessage(line: string): boolean {
  if (line.startsWith('{"jsonrpc":"2.0",')) return true;
  if (line.startsWith('{"result":') && line.includes(',"jsonrpc":"2.0","id":', line.length - 64)) return true;
  if (!line.includes('"jsonrpc"')) return false;
  try {
    return (JSON.parse(line) as { jsonrpc?: unknown }).jsonrpc === "2.0";
  } catch {
    return false;
  }
}

/** Passes on the messages among what the server prints, and logs the rest. */
export function listenToStdout(listener: (message: string) => void): void {
  onMessage = listener;
  let rest = "";
  stdout.onText = (text) => {
    // What was printed without a line break must not spoil a message.
    if (rest !== "" && !rest.startsWith("{") && text.startsWith("{")) rest += "\n";
    const lines = (rest + text).split("\n");
    rest = lines.pop()!;
    for (const line of lines) {
      if (isMessage(line)) listener(line);
      else log(`${line}\n`);
    }
  };
}
