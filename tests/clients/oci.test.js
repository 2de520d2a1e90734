// `berth push` and `berth apply` with sources in a real OCI registry.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { bundledPlugin, Daemon } from "./support/daemon.js";
import { scratchDirectory } from "./support/programs.js";
import { digestOf, Registry } from "./support/registry.js";

const LOGIN = "robot:correct-horse";
const DEMO = bundledPlugin("demo");

const [daemon, open, guarded] = [new Daemon(), new Registry(), new Registry()];
let manifestDigest;

before(async () => {
  await daemon.start();
  await daemon.admin("PUT", "/tenants/acme", {});
  await open.start();
  await guarded.start(LOGIN);
  manifestDigest = await open.publish("team/demo", DEMO);
  await guarded.publish("team/demo", DEMO);
});
after(() => Promise.all([daemon.stop(), open.stop(), guarded.stop()]));

/** Always with a Docker configuration of its own, so that the developer's is never read. */
function berth(args, login) {
  const directory = scratchDirectory();
  const auths = login ? { [guarded.host]: { auth: btoa(login) } } : {};
  writeFileSync(join(directory, "config.json"), JSON.stringify({ auths }));
  return daemon.command(args, { DOCKER_CONFIG: directory });
}

async function assertServesDemo(server, { status, output }) {
  assert.equal(status, 0, output);
  const plugin = await daemon.admin("GET", `/tenants/acme/servers/${server}/plugins/demo`);
  assert.equal(plugin.digest, digestOf(DEMO));
  const echo = await berth(["call", `acme/${server}`, "echo", '{"text": "pulled"}']);
  assert.deepEqual(echo, { status: 0, output: "pulled\n" });
}

async function assertRefused(source, reason, login) {
  const servers = () => daemon.admin("GET", "/tenants/acme/servers");
  const before = await servers();
  const { status, output } = await berth(["push", "acme/refused", source], login);
  assert.equal(status, 1, output);
  assert.match(output, reason);
  assert.deepEqual(await servers(), before);
}

test("push takes a tag", async () => {
  await assertServesDemo("tagged", await berth(["push", "acme/tagged", `oci://${open.host}/team/demo:v1`]));
});

test("push takes a digest", async () => {
  const source = `oci://${open.host}/team/demo@${manifestDigest}`;
  await assertServesDemo("pinned", await berth(["push", "acme/pinned", source]));
});

test("push logs in with the Docker configuration", async () => {
  const source = `oci://${guarded.host}/team/demo:v1`;
  await assertRefused(source, /not authorized|unauthorized/i);
  await assertRefused(source, /not authorized|unauthorized/i, "robot:wrong");
  await assertServesDemo("private", await berth(["push", "acme/private", source], LOGIN));
});

test("a digest that the registry does not have is refused", async () => {
  await assertRefused(`oci://${open.host}/team/demo@${digestOf("something else")}`, /manifest unknown/i);
});

test("a manifest that does not match the digest asked for is refused", async () => {
  const digest = await open.publish("team/swapped", Buffer.from("the reviewed component"));
  await open.publish("team/swapped", DEMO);
  open.tamperWith(digest, (bytes) => {
    const layers = [{ mediaType: "application/wasm", digest: digestOf(DEMO), size: DEMO.length }];
    return JSON.stringify({ ...JSON.parse(bytes), layers });
  });
  await assertRefused(`oci://${open.host}/team/swapped@${digest}`, /invalid digest/i);
});

test("a tampered layer is refused", async () => {
  // The last byte is the content of a custom section, so only the digest can tell the two components apart.
  const marked = (mark) => Buffer.concat([DEMO, Buffer.from([0, 3, 1, 0x6d, mark])]);
  await open.publish("team/tampered", marked(1));
  open.tamperWith(digestOf(marked(1)), () => marked(2));
  await assertRefused(`oci://${open.host}/team/tampered:v1`, /does not match its digest/);
});

test("an artifact without a component is refused", async () => {
  await open.publish("team/image", Buffer.from("a file system"), "application/vnd.oci.image.layer.v1.tar");
  await assertRefused(`oci://${open.host}/team/image:v1`, /0 wasm layers/);
});

test("apply takes a source in a registry, and applying it again uploads nothing", async () => {
  const file = join(scratchDirectory(), "berth.toml");
  writeFileSync(file, `[tenants.acme.servers.applied.plugins.demo]\nsource = "oci://${guarded.host}/team/demo:v1"\n`);
  await assertServesDemo("applied", await berth(["apply", "--file", file], LOGIN));
  await assertServesDemo("applied", await berth(["apply", "--file", file], LOGIN));
  assert.equal((await daemon.admin("GET", "/tenants/acme/servers/applied/plugins/demo")).version, 1);
});
