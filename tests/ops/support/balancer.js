import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { pipeline } from "node:stream";

/** Gives the requests for each path to `origins` in turn. */
export async function startBalancer(origins) {
  const turns = new Map();
  const server = createServer((request, response) => {
    const { method, headers, url: path } = request;
    const turn = turns.get(path) ?? 0;
    turns.set(path, turn + 1);
    const forwarded = forward(origins[turn % origins.length], { method, headers, path });
    forwarded.on("response", (answer) => {
      response.writeHead(answer.statusCode, answer.headers);
      pipeline(answer, response, () => {});
    });
    forwarded.on("error", () => response.destroy());
    request.pipe(forwarded);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function stop() {
    server.close();
    server.closeAllConnections();
  }
  return { url: `http://127.0.0.1:${server.address().port}`, stop };
}
