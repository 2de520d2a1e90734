// An HTTP server on loopback, for plugins to call.

import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  json: unknown;
}

/** Returns its origin. It does not keep the process alive. */
export async function upstream(answer: (request: IncomingMessage, body: string) => Reply): Promise<string> {
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const { status, headers, json } = answer(request, body);
      response.writeHead(status, headers).end(JSON.stringify(json));
    });
  });
  server.on("connection", (socket) => socket.unref());
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
