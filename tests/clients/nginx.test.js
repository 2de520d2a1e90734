// By default nginx buffers answers and speaks HTTP/1.0 upstream. Each test waits for an event on a stream that is
// still open, so none can pass if events are held back.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { call, CONFIRMED, modern, v1 } from "./support/clients.js";
import { Daemon } from "./support/daemon.js";
import { eventually, freePort, Program, scratchDirectory } from "./support/programs.js";

const daemon = new Daemon();
let nginx, url, key;

function configuration(port) {
  const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path ${use};`);
  return `
    daemon off;
    master_process off;
    pid nginx.pid;
    events {}
    http {
      access_log off;
      ${temporaryPaths.join(" ")}
      server {
        listen 127.0.0.1:${port};
        location / { proxy_pass ${daemon.origin}; }
      }
    }`;
}

before(async () => {
  await daemon.start();
  url = await daemon.host("acme", "demo");
  ({ key } = await daemon.newKey("acme"));

  const directory = scratchDirectory();
  url.port = await freePort();
  writeFileSync(join(directory, "nginx.conf"), configuration(url.port));
  nginx = new Program("nginx", ["-p", directory, "-c", "nginx.conf", "-e", "stderr"]);
  assert.match((await nginx.untilItServes(url)).headers.get("server"), /^nginx/);
});
after(() => Promise.all([nginx?.stop(), daemon.stop()]));

test("a listen stream delivers a change", async (t) => {
  const updates = [];
  const client = await modern(t, url, { key, updates });
  await client.listen({ resourceSubscriptions: ["note://listened"] });
  await call(client, "note_set", { name: "listened", text: "changed" });
  await eventually("the update", () => updates.includes("note://listened"));
});

test("progress arrives while its call is running", async (t) => {
  const client = await modern(t, url, { key });
  const [reports, cancel] = [[], new AbortController()];
  function onprogress({ message }) {
    reports.push(message);
    cancel.abort("seen enough");
  }
  const countdown = { name: "countdown", arguments: { steps: 2, interval_ms: 10_000 } };
  await assert.rejects(client.callTool(countdown, { onprogress, signal: cancel.signal }), /seen enough/);
  assert.deepEqual(reports, ["2 to go"]);
});

test("a handshake-era client gets a question on its call's stream, and a change on its own", async (t) => {
  const updates = [];
  const client = await v1(t, url, { key, updates, onElicit: () => CONFIRMED });
  await client.subscribeResource({ uri: "note://subscribed" });
  assert.equal(await call(client, "note_delete", { name: "subscribed" }), "deleted subscribed");
  await eventually("the update", () => updates.includes("note://subscribed"));
});
