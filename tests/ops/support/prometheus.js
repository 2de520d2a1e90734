import assert from "node:assert/strict";
import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { parse, stringify } from "yaml";
import { read, scratch, start, until } from "./system.js";

const DASHBOARDS = "ops/grafana/dashboards";

export const alerts = parse(read("ops/prometheus/alerts.yml")).groups.flatMap((group) => group.rules);
export const dashboards = readdirSync(DASHBOARDS).map((file) => JSON.parse(read(`${DASHBOARDS}/${file}`)));

/** Runs the shipped configuration, only faster, and returns once it has scraped each node and relay. */
export async function startPrometheus(nodes, relays) {
  const folder = scratch();
  cpSync("ops/prometheus", folder, { recursive: true });
  const global = { scrape_interval: "1s", evaluation_interval: "1s" };
  writeFileSync(`${folder}/prometheus.yml`, stringify({ ...parse(read(`${folder}/prometheus.yml`)), global }));
  writeFileSync(`${folder}/targets.yml`, stringify([{ targets: nodes }]));
  writeFileSync(`${folder}/relay-targets.yml`, stringify([{ targets: relays }]));
  const args = [`--config.file=${folder}/prometheus.yml`, `--storage.tsdb.path=${folder}/data`];
  const ready = /^(?=.*Listening on)(?=.*Server is ready)/s;
  const { output, stop } = await start("prometheus", [...args, "--web.listen-address=127.0.0.1:0"], ready);
  const [, address] = /Listening on.* address=(\S+)/.exec(output);
  const started = Date.now() / 1000;

  async function api(path, parameters = {}) {
    const answer = await (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    assert.equal(answer.status, "success", `${JSON.stringify(parameters)}: ${answer.error}`);
    return answer.data;
  }

  /** The highest value so far of the series that have `labels`, or `undefined` if a graph would be empty. */
  async function peak(query, labels = {}) {
    const { result } = await api("query_range", { query, start: started, end: Date.now() / 1000, step: 0.5 });
    const values = result
      .filter(({ metric }) => Object.entries(labels).every(([name, value]) => metric[name] === value))
      .flatMap((series) => series.values.map(([, value]) => Number(value)))
      .filter(Number.isFinite);
    return values.length > 0 ? Math.max(...values) : undefined;
  }

  const targets = nodes.length + relays.length;
  await until("the first scrapes", async () => (await peak("sum(up)")) === targets).catch(async (error) => {
    await stop();
    throw error;
  });
  return { api, peak, stop };
}
