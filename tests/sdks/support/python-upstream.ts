// The HTTP server that fixtures/python-libraries calls.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";

const MEETING_SIZE = 5;
/** Responses that wait for another request with the same query. */
const waiting = new Map<string, ServerResponse[]>();

function wait(key: string, response: ServerResponse): ServerResponse[] {
  const responses = [...(waiting.get(key) ?? []), response];
  waiting.set(key, responses);
  return responses;
}

function echo({ method, url, headers }: IncomingMessage, body: Buffer): string {
  const { authorization, cookie, "content-type": type, "x-sent": sent, "user-agent": agent } = headers;
  const digest = createHash("sha256").update(body).digest("hex");
  // Without versions, since the plugin's Python is not the test's.
  const client = agent?.replace(/[\d.]/g, "");
  return JSON.stringify({ method, url, authorization, cookie, type, sent, client, digest });
}

function answer(request: IncomingMessage, body: Buffer, response: ServerResponse): unknown {
  const { pathname, search } = new URL(request.url ?? "", "http://upstream");
  switch (pathname) {
    case "/echo":
      return response.end(echo(request, body));
    case "/moved":
      return response.writeHead(302, { Location: "/echo?moved", "Set-Cookie": ["a=1", "b=2"] }).end();
    case "/loop":
      return response.writeHead(302, { Location: "/loop" }).end();
    case "/gzip":
      return response.writeHead(200, { "Content-Encoding": "gzip" }).end(gzipSync("unpacked"));
    case "/short":
      return response.end("short");
    case "/large":
      return response.end("x".repeat(3_000_000));
    case "/empty":
      return response.writeHead(204).end();
    case "/silent":
      return;
    case "/cut":
      return response.write("half", () => setTimeout(() => response.destroy(), 50));
    case "/held":
      wait(`held${search}`, response);
      return response.write("first\n");
    case "/release":
      for (const held of waiting.get(`held${search}`) ?? []) held.end("last\n");
      return response.end();
    case "/meet": {
      const present = wait(search, response);
      if (present.length === MEETING_SIZE) for (const member of present) member.end("met");
      return;
    }
    default:
      return response.writeHead(404).end("no such page");
  }
}

/** Returns its origin. It does not keep the process alive. */
export async function upstream(): Promise<string> {
  const server = createServer((request, response) => {
    void buffer(request).then((body) => answer(request, body, response));
  });
  server.on("connection", (socket) => socket.unref());
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
