// A real nginx on loopback, and a relay to put behind it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { Program, scratchDirectory } from "./programs.js";

/** `settings` go in the `http` block. Returns once nginx answers at `url`. */
export async function startNginx(settings, url) {
  const directory = scratchDirectory();
  const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path ${use};`);
  const configuration = `
    daemon off;
    master_process off;
    pid nginx.pid;
    events {}
    http {
      access_log off;
      ${temporaryPaths.join(" ")}
      ${settings}
    }`;
  writeFileSync(join(directory, "nginx.conf"), configuration);
  const nginx = new Program("nginx", ["-p", directory, "-c", "nginx.conf", "-e", "stderr"]);
  try {
    assert.match((await nginx.untilItServes(url)).headers.get("server"), /^nginx/);
  } catch (error) {
    await nginx.stop();
    throw error;
  }
  return nginx;
}

export class RelayProgram extends Program {
  constructor(upstream) {
    const listeners = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"];
    super(process.env.BERTH, ["relay", ...listeners, "--upstream", upstream, "--trusted-proxy", "127.0.0.1/32"]);
  }

  async untilReady() {
    await this.until("it was ready", () => this.output.includes("berth relay is ready"));
    await this.until("it had a node", async () => (await fetch(`${this.url("metrics")}/readyz`)).ok);
  }

  url(listener) {
    return this.output.match(new RegExp(`^${listener} +(\\S+)`, "m"))[1];
  }

  /** The sum of the series whose name and labels begin with `prefix`. */
  async metric(prefix) {
    const lines = (await (await fetch(`${this.url("metrics")}/metrics`)).text()).split("\n");
    const values = lines.filter((line) => line.startsWith(prefix)).map((line) => Number(line.split(" ").at(-1)));
    assert.notEqual(values.length, 0, prefix);
    return values.reduce((sum, value) => sum + value);
  }
}
