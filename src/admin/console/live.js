// The last minute of /v1/status. It is sampled on every page, so that the charts open with a history.

import { get } from "./api.js";
import { poll } from "./poll.js";

export const WINDOW_MS = 60_000;

export class Live extends EventTarget {
  samples = [];
  error = null;
  #previous = null;

  constructor(status, signal) {
    super();
    this.status = status;
    poll(signal, 1000, () => this.#sample());
  }

  async #sample() {
    try {
      this.#add(await get("/status"), performance.now());
      this.error = null;
    } catch (error) {
      this.error = error;
    }
    this.dispatchEvent(new Event("sample"));
  }

  #add(status, time) {
    if (this.#previous) {
      const seconds = (time - this.#previous.time) / 1000;
      // Totals fall when the node restarts or a server is deleted.
      const rate = (outcome, total) => Math.max(0, total - (this.#previous.requests[outcome] ?? 0)) / seconds;
      const rates = Object.entries(status.requests).map(([outcome, total]) => [outcome, rate(outcome, total)]);
      this.samples = this.samples.filter((sample) => sample.time >= time - WINDOW_MS);
      this.samples.push({ time, rates: Object.fromEntries(rates), queues: status.queues });
    }
    this.#previous = { time, requests: status.requests };
    this.status = status;
  }
}
