// `berth push` and `berth apply` with sources in a real OCI registry.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { bundledPlugin, Daemon } from "./support/daemon.js";
import { scratchDirectory } from "./support/programs.js";
import { digestOf, Registry, TokenGate } from "./support/registry.js";

const LOGIN = "robot:correct-horse";
const DEMO = bundledPlugin("demo");

const [daemon, open, guarded] = [new Daemon(), new Registry(), new Registry()];
const gate = new TokenGate();
let manifestDigest;

before(async () => {
  await daemon.start();
  await daemon.admin("PUT", "/tenants/acme", {});
  await open.start();
  await guarded.start(LOGIN);
  await gate.start(open);
  manifestDigest = await open.publish("team/demo", DEMO);
  await guarded.publish("team/demo", DEMO);
});
after(() => Promise.all([daemon.stop(), open.stop(), guarded.stop(), gate.stop()]));

/** The files of a Docker configuration that has this login for the guarded registry. */
function loggedIn(login) {
  return { "config.json": JSON.stringify({ auths: { [guarded.host]: { auth: btoa(login) } } }) };
}

/** The same, of one whose credential helper runs this script. */
function withHelper(script) {
  return { "config.json": '{"credsStore": "test"}', "docker-credential-test": `#!/bin/sh\n${script}\n` };
}

/** A helper that knows one registry. */
function helperFor(host, Username, Secret) {
  const answer = `echo '${JSON.stringify({ Username, Secret })}'`;
  const unknown = "echo credentials not found in native keychain; exit 1";
  return withHelper(`if [ "$(cat)" = ${host} ]; then ${answer}; else ${unknown}; fi`);
}

/** Always with a Docker configuration of its own, so that the developer's is never read. */
function berth(args, dockerFiles = {}) {
  const directory = scratchDirectory();
  for (const [name, text] of Object.entries(dockerFiles)) {
    writeFileSync(join(directory, name), text, { mode: 0o700 });
  }
  return daemon.command(args, { DOCKER_CONFIG: directory, PATH: `${directory}:${process.env.PATH}` });
}

async function assertServesDemo(server, { status, output }) {
  assert.equal(status, 0, output);
  const plugin = await daemon.admin("GET", `/tenants/acme/servers/${server}/plugins/demo`);
  assert.equal(plugin.digest, digestOf(DEMO));
  const echo = await berth(["call", `acme/${server}`, "echo", '{"text": "pulled"}']);
  assert.deepEqual(echo, { status: 0, output: "pulled\n" });
}

async function assertRefused(source, reason, dockerFiles) {
  const servers = () => daemon.admin("GET", "/tenants/acme/servers");
  const before = await servers();
  const { status, output } = await berth(["push", "acme/refused", source], dockerFiles);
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
  await assertRefused(source, /not authorized|unauthorized/i, loggedIn("robot:wrong"));
  await assertServesDemo("private", await berth(["push", "acme/private", source], loggedIn(LOGIN)));
});

test("a Docker configuration may have a byte order mark", async () => {
  const files = { "config.json": `\ufeff${loggedIn(LOGIN)["config.json"]}\r\n` };
  await assertServesDemo("marked", await berth(["push", "acme/marked", `oci://${guarded.host}/team/demo:v1`], files));
});

test("push asks a credential helper, and says nothing if that does not know the registry", async () => {
  const helper = helperFor(guarded.host, ...LOGIN.split(":"));
  for (const { host } of [guarded, open]) {
    const pushed = await berth(["push", "acme/helped", `oci://${host}/team/demo:v1`], helper);
    assert.doesNotMatch(pushed.output, /without credentials/);
    await assertServesDemo("helped", pushed);
  }
});

test("a Docker set-up that is broken is named, and does not stop a public pull", async () => {
  for (const [files, warning] of [
    [{ "config.json": '{"credsStore": "not-installed"}' }, /helper that it names cannot be run/],
    [withHelper("cat >/dev/null; echo the keychain is locked; exit 1"), /the keychain is locked/],
    [{ "config.json": "{" }, /config.json: Unable to read/],
  ]) {
    const pushed = await berth(["push", "acme/public", `oci://${open.host}/team/demo:v1`], files);
    assert.match(pushed.output, warning);
    await assertServesDemo("public", pushed);
    await assertRefused(`oci://${guarded.host}/team/demo:v1`, warning, files);
  }
});

test("an identity token is exchanged for an access token", async () => {
  const source = `oci://${gate.host}/team/demo:v1`;
  const stored = (identitytoken) => ({ "config.json": JSON.stringify({ auths: { [gate.host]: { identitytoken } } }) });
  await assertRefused(source, /cannot sign in with the identity token.*401/, stored("expired"));
  for (const files of [stored(TokenGate.REFRESH_TOKEN), helperFor(gate.host, "<token>", TokenGate.REFRESH_TOKEN)]) {
    await assertServesDemo("gated", await berth(["push", "acme/gated", source], files));
  }
  assert.equal(gate.forms.length, 3);
  assert.deepEqual(gate.forms[2], {
    grant_type: "refresh_token",
    refresh_token: TokenGate.REFRESH_TOKEN,
    service: "the gate",
    scope: "repository:team/demo:pull",
    client_id: "berth",
  });
});

test("push takes the component of an index, by tag and by digest", async () => {
  const other = Buffer.from("for another platform");
  const components = { "linux/amd64": other, "wasip1/wasm": other, "wasip2/wasm": DEMO };
  const digest = await open.publishIndex("index/demo", components);
  await open.publishIndex("older/demo", { "linux/amd64": other, "wasi/wasm32": DEMO });
  for (const name of ["index/demo:v1", `index/demo@${digest}`, "older/demo:v1"]) {
    await assertServesDemo("indexed", await berth(["push", "acme/indexed", `oci://${open.host}/${name}`]));
  }
  await open.publishIndex("index/native", { "linux/amd64": other });
  await assertRefused(`oci://${open.host}/index/native:v1`, /no wasm platform, only .*linux\/amd64/);
});

test("push takes the one .wasm file of what oras pushes by default", async () => {
  await open.publishFiles("oras/demo", { "README.md": Buffer.from("Read me."), "demo.wasm": DEMO });
  await assertServesDemo("oras", await berth(["push", "acme/oras", `oci://${open.host}/oras/demo:v1`]));
  await open.publishFiles("oras/two", { "a.wasm": DEMO, "b.wasm": DEMO });
  await assertRefused(`oci://${open.host}/oras/two:v1`, /2 wasm layers/);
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
  await assertServesDemo("applied", await berth(["apply", "--file", file], loggedIn(LOGIN)));
  await assertServesDemo("applied", await berth(["apply", "--file", file], loggedIn(LOGIN)));
  assert.equal((await daemon.admin("GET", "/tenants/acme/servers/applied/plugins/demo")).version, 1);
});
