// Loaded into a server that runs natively, so that each connection it makes goes to the mock on loopback.

import { Socket } from "node:net";

type Connect = (this: Socket, ...args: unknown[]) => Socket;

const connect = Reflect.get(Socket.prototype, "connect") as Connect;

Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
  const onConnect = args.flat().filter((arg) => typeof arg === "function");
  return connect.call(this, { host: "127.0.0.1", port: Number(process.env.MOCK_PORT) }, ...onConnect);
};
