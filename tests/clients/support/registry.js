// The CNCF's reference registry (Debian's docker-registry), on loopback.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { hashSync } from "bcryptjs";
import { stringify } from "yaml";

import { freePort, Program, scratchDirectory } from "./programs.js";

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";
const INDEX = "application/vnd.oci.image.index.v1+json";

export function digestOf(bytes) {
  return `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
}

export class Registry {
  #directory = scratchDirectory();
  #headers = {};
  #program;

  /** With a `user:password`, it serves nobody else. */
  async start(login) {
    this.host = `127.0.0.1:${await freePort()}`;
    const settings = {
      version: 0.1,
      storage: { filesystem: { rootdirectory: this.#directory } },
      http: { addr: this.host },
    };
    if (login) {
      const [[user, password], path] = [login.split(":"), join(this.#directory, "htpasswd")];
      writeFileSync(path, `${user}:${hashSync(password, 4)}\n`);
      settings.auth = { htpasswd: { realm: "test", path } };
      this.#headers = { authorization: `Basic ${btoa(login)}` };
    }
    const file = join(this.#directory, "config.yml");
    writeFileSync(file, stringify(settings));
    this.#program = new Program("docker-registry", ["serve", file]);
    await this.#program.untilItServes(`http://${this.host}/v2/`);
  }

  async stop() {
    await this.#program?.stop();
  }

  /** Publishes a component as `name:v1` in the CNCF's wasm artifact layout, and returns the manifest's digest. */
  async publish(name, component, layerType = "application/wasm") {
    const config = Buffer.from(JSON.stringify({ architecture: "wasm", os: "wasip2" }));
    const { digest } = await this.#tag(name, {
      mediaType: MANIFEST,
      config: await this.#upload(name, "application/vnd.wasm.config.v0+json", config),
      layers: [await this.#upload(name, layerType, component)],
    });
    return digest;
  }

  /** Publishes files, by their names, as `oras push` does by default. Returns the manifest's descriptor. */
  async publishFiles(name, files) {
    const layers = [];
    for (const [title, bytes] of Object.entries(files)) {
      const layer = await this.#upload(name, "application/vnd.oci.image.layer.v1.tar", bytes);
      layers.push({ ...layer, annotations: { "org.opencontainers.image.title": title } });
    }
    const config = await this.#upload(name, "application/vnd.oci.empty.v1+json", Buffer.from("{}"));
    const artifactType = "application/vnd.unknown.artifact.v1";
    return this.#tag(name, { mediaType: MANIFEST, artifactType, config, layers });
  }

  /** Publishes an index with a component for each platform, like `wasip2/wasm`. Returns its digest. */
  async publishIndex(name, components) {
    const manifests = [];
    for (const [platform, component] of Object.entries(components)) {
      const [os, architecture] = platform.split("/");
      const manifest = await this.publishFiles(name, { "plugin.wasm": component });
      manifests.push({ ...manifest, platform: { os, architecture } });
    }
    const { digest } = await this.#tag(name, { mediaType: INDEX, manifests });
    return digest;
  }

  async #tag(name, manifest) {
    const { mediaType } = manifest;
    const json = JSON.stringify({ schemaVersion: 2, ...manifest });
    await this.#send("PUT", `/v2/${name}/manifests/v1`, mediaType, json);
    return { mediaType, digest: digestOf(json), size: Buffer.byteLength(json) };
  }

  /** Changes a stored blob or manifest, which the registry goes on serving under its old digest. */
  tamperWith(digest, change) {
    const hex = digest.replace("sha256:", "");
    const file = join(this.#directory, "docker/registry/v2/blobs/sha256", hex.slice(0, 2), hex, "data");
    writeFileSync(file, change(readFileSync(file)));
  }

  async #upload(name, mediaType, bytes) {
    const [digest, type] = [digestOf(bytes), "application/octet-stream"];
    const { headers } = await this.#send("POST", `/v2/${name}/blobs/uploads/`, type);
    await this.#send("PUT", `${headers.get("location")}&digest=${digest}`, type, bytes);
    return { mediaType, digest, size: bytes.length };
  }

  async #send(method, path, type, body) {
    const headers = { ...this.#headers, "content-type": type };
    const response = await fetch(new URL(path, `http://${this.host}`), { method, headers, body });
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${await response.text()}`);
    return response;
  }
}

/** A front for an open registry. It lets through only the access token that it gives for one refresh token. */
export class TokenGate {
  static REFRESH_TOKEN = "refresh+token/=";
  /** The forms that its token server has been sent. */
  forms = [];
  #server;

  async start(registry) {
    this.#server = createServer((request, response) => this.#answer(registry, request, response));
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.host = `127.0.0.1:${this.#server.address().port}`;
  }

  stop() {
    this.#server?.close();
  }

  async #answer(registry, request, response) {
    if (request.method === "POST" && request.url === "/token") {
      const form = Object.fromEntries(new URLSearchParams(await text(request)));
      this.forms.push(form);
      if (form.refresh_token === TokenGate.REFRESH_TOKEN) response.end('{"access_token": "access"}');
      else response.writeHead(401).end();
    } else if (request.headers.authorization === "Bearer access") {
      const { url, headers } = request;
      const passBack = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      forward(`http://${registry.host}${url}`, { headers }, passBack).end();
    } else {
      const challenge = `Bearer realm="http://${this.host}/token",service="the gate"`;
      response.writeHead(401, { "www-authenticate": challenge }).end();
    }
  }
}
