// Stands for the package undici, which needs sockets. Only its `fetch` is here.

export const { fetch, FormData, Headers, Request, Response } = globalThis;

/** The host makes the connections, so a dispatcher has no effect. */
export class Agent {
  close(): Promise<void> {
    return Promise.resolve();
  }
}

export function setGlobalDispatcher(): void {}

export default { fetch, FormData, Headers, Request, Response, Agent, setGlobalDispatcher };
