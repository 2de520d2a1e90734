// A web site on loopback, with a path for each way in which a response can come. It does not keep the process alive.

import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";

export class Site {
  origin = "";
  requests = 0;
  last: { method?: string | undefined; headers: IncomingHttpHeaders; body: Buffer } = {
    headers: {},
    body: Buffer.of(),
  };
  /** The responses that have begun and are neither finished nor abandoned. */
  readonly open = new Set<ServerResponse>();
  readonly #gathered: ServerResponse[] = [];

  async start(): Promise<void> {
    const server = createServer((request, response) => {
      this.requests += 1;
      this.open.add(response);
      response.on("close", () => this.open.delete(response));
      void buffer(request).then((body) => {
        this.last = { method: request.method, headers: request.headers, body };
        this.#answer(new URL(request.url ?? "/", this.origin), response);
      });
    });
    server.on("connection", (socket) => socket.unref());
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    this.origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  #answer({ pathname, searchParams }: URL, response: ServerResponse): unknown {
    const size = Number(searchParams.get("size"));
    switch (pathname) {
      case "/hello":
        return response.end("hello");
      case "/echo":
        response.writeHead(200, { "content-type": "application/json", "x-answer": "é", "set-cookie": ["a=1", "b=2"] });
        return response.end(JSON.stringify(this.last.body.toString()));
      case "/gzip":
        return response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("unpacked é"));
      case "/redirect":
        return response.writeHead(302, { location: searchParams.get("to") ?? "" }).end("moved");
      case "/bytes":
        return Readable.from(letters(size)).pipe(response);
      case "/silence":
        return undefined;
      case "/stall":
        return response.write("begun");
      case "/cut":
        return response.write("begun", () => response.socket?.end());
      case "/broken":
        return response.writeHead(503).write("begun", () => response.socket?.end());
      case "/gather":
        // Answers only when `size` requests are waiting at once.
        if (this.#gathered.push(response) >= size) for (const waiting of this.#gathered.splice(0)) waiting.end("met");
        return undefined;
      default:
        return response.writeHead(404).end("nothing here");
    }
  }
}

function* letters(size: number): Generator<Buffer> {
  const piece = Buffer.alloc(1 << 18, "a");
  for (let left = size; left > 0; left -= piece.length) yield piece.subarray(0, left);
}
