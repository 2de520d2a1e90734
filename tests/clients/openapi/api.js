// The REST API behind the plugins. It records each request, and answers with its method and URL.

import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";

import { Site } from "../support/site.js";

/** The sample document, with this API for its server. */
export function petsDocument(api) {
  const text = readFileSync(new URL("documents/pets.yaml", import.meta.url), "utf8");
  return text.replace("https://pets.invalid", api.url);
}

export class Api extends Site {
  /** Each request, as `{ method, url, headers, body }`. */
  requests = [];
  #nextAnswers = [];

  get last() {
    return this.requests.at(-1);
  }

  /** Has `answer(response, request)` serve the next request. */
  answerNext(answer) {
    this.#nextAnswers.push(answer);
  }

  async answer(request, response) {
    const { method, url, headers } = request;
    this.requests.push({ method, url, headers, body: await buffer(request) });
    const answer = this.#nextAnswers.shift();
    if (answer) return answer(response, request);
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ method, url }));
  }
}
