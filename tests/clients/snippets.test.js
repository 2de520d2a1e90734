// The programs that the console offers under "How to connect", run as they are on the official SDKs.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { Daemon } from "./support/daemon.js";
import { runToEnd } from "./support/programs.js";

const { PROGRAMS } = await import(`${process.env.PLUGINS}/../../src/admin/console/views/connect-programs.js`);

const INTERPRETERS = { python: ["python", "-c"], typescript: ["node", "--input-type=module", "--eval"] };
const SERVERS = {
  "with keys": { auth: "key" },
  "that is open": { auth: "none" },
  "that needs a handshake": { auth: "key", protocol_versions: ["2025-11-25"] },
};

const daemon = new Daemon();
let key;

before(async () => {
  await daemon.start();
  await daemon.host("acme", "demo");
  ({ key } = await daemon.newKey("acme"));
});
after(() => daemon.stop());

for (const [sdk, [command, ...flags]] of Object.entries(INTERPRETERS)) {
  for (const [kind, settings] of Object.entries(SERVERS)) {
    test(`the ${sdk} program lists the tools of a server ${kind}`, async () => {
      const { url, auth } = await daemon.admin("PUT", "/tenants/acme/servers/tools", settings);
      const variable = auth === "key" ? "MCP_KEY_ACME" : undefined;
      const { code } = PROGRAMS[sdk].steps({ url, auth, variable }).at(-1);
      const { status, output } = await runToEnd(command, [...flags, code], { MCP_KEY_ACME: key });
      assert.equal(status, 0, output);
      assert.match(output, /^echo$/m);
    });
  }
}
