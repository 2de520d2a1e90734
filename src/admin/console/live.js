// Follows /v1/status. It is sampled on every page, so that each can say whether berth still answers.

import { get } from "./api.js";
import { Problem } from "./http.js";
import { poll } from "./poll.js";

export const WINDOW_MS = 60_000;
const ANSWER_SECONDS = 5;

/** A frozen daemon keeps its connections open, so only a deadline tells it from a live one. */
export function getPromptly(path) {
  const signal = AbortSignal.timeout(ANSWER_SECONDS * 1000);
  const silence = new Problem({ title: "No answer", detail: `berth has not answered for ${ANSWER_SECONDS} seconds.` });
  // The signal alone would not end a wait for the sign-in's renewal.
  const deadline = new Promise((_, reject) => signal.addEventListener("abort", () => reject(silence)));
  return Promise.race([deadline, get(path, { signal })]);
}

export class Live extends EventTarget {
  /** The last minute's samples by the name of their node. Behind a balancer, any node may answer. */
  samplesByNode = new Map();
  error = null;

  constructor(status, signal) {
    super();
    this.#add(status);
    poll(signal, 1000, () => this.#sample());
  }

  async #sample() {
    try {
      this.#add(await getPromptly("/status"));
      this.error = null;
    } catch (error) {
      this.error = error;
    }
    this.dispatchEvent(new Event("sample"));
  }

  #add(status) {
    const time = Date.now();
    const samples = this.samplesByNode.get(status.node) ?? [];
    this.samplesByNode.set(status.node, [...samples, { time, queues: status.queues }]);
    this.#forgetBefore(time - WINDOW_MS);
    this.status = status;
    this.answeredAt = time;
  }

  #forgetBefore(time) {
    for (const [node, samples] of this.samplesByNode) {
      const recent = samples.filter((sample) => sample.time >= time);
      if (recent.length > 0) this.samplesByNode.set(node, recent);
      else this.samplesByNode.delete(node);
    }
  }
}
