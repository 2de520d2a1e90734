import { ClientRequest, clientFor } from "./http/client.ts";
import { IncomingMessage, OutgoingMessage, validateHeaderName, validateHeaderValue } from "./http/messages.ts";
import { Server, ServerResponse } from "./http/server.ts";

const server = { Server, createServer: (...args: unknown[]) => new Server(...args) };

export const https = { ...server, ...clientFor("https:", 443) };

export default {
  ...server,
  ...clientFor("http:", 80),
  ClientRequest,
  IncomingMessage,
  OutgoingMessage,
  ServerResponse,
  validateHeaderName,
  validateHeaderValue,
};
