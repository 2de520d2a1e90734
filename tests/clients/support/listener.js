// A subscriber for the crash test: the official client listens once, and prints each URI that it hears of.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, ...uris] = process.argv.slice(2);
const client = new Client({ name: "berth-tests", version: "1" }, { versionNegotiation: { mode: "auto" } });
client.setNotificationHandler("notifications/resources/updated", ({ params }) => console.log(params.uri));
const requestInit = { headers: { authorization: `Bearer ${process.env.KEY}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

const subscription = await client.listen({ resourceSubscriptions: uris });
console.log("listening");
await subscription.closed;
await client.close();
