// The CNCF's reference registry (Debian's docker-registry), on loopback.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { hashSync } from "bcryptjs";
import { stringify } from "yaml";

import { freePort, Program, scratchDirectory } from "./programs.js";

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";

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
    const manifest = JSON.stringify({
      schemaVersion: 2,
      mediaType: MANIFEST,
      config: await this.#upload(name, "application/vnd.wasm.config.v0+json", config),
      layers: [await this.#upload(name, layerType, component)],
    });
    await this.#send("PUT", `/v2/${name}/manifests/v1`, MANIFEST, manifest);
    return digestOf(manifest);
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
