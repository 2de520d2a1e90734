// Large public descriptions, from their makers' own packages. They are kept beside the installed packages.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { parse } from "yaml";

import { runToEnd, scratchDirectory } from "../support/programs.js";

const METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

/** `sample` is its share of the 200 operations that the quick form calls. */
export const DESCRIPTIONS = [
  {
    name: "github",
    npm: "@octokit/openapi@24.0.0",
    file: "package/generated/api.github.com.json",
    sample: 120,
  },
  {
    name: "twilio",
    npm: "@twilio-alpha/mcp@0.7.0",
    file: "package/twilio-oai/spec/yaml/twilio_api_v2010.yaml",
    sample: 40,
  },
  {
    name: "airflow",
    pypi: "apache-airflow-core==3.4.1",
    file: "airflow/api_fastapi/core_api/openapi/v2-rest-api-generated.yaml",
    sample: 40,
  },
];

async function run(command, ...args) {
  const { status, output } = await runToEnd(command, args);
  assert.equal(status, 0, output);
}

/** Takes the package's archive alone, and runs nothing of it. */
async function download({ npm, pypi, file }) {
  const directory = scratchDirectory();
  const archive = () => join(directory, readdirSync(directory)[0]);
  if (npm) {
    await run("npm", "pack", "--silent", "--ignore-scripts", "--pack-destination", directory, npm);
    await run("tar", "-xzf", archive(), "-C", directory, file);
  } else {
    await run("pip", "download", "--no-deps", "--only-binary=:all:", "--python-version=3.12", "-d", directory, pypi);
    await run("python3", "-m", "zipfile", "-e", archive(), directory);
  }
  return readFileSync(join(directory, file));
}

/** Returns the description's text, and what it parses to. */
export async function load(description) {
  const cache = join(realpathSync("node_modules"), "..", "descriptions");
  const path = join(cache, encodeURIComponent(description.npm ?? description.pypi));
  if (!existsSync(path)) {
    mkdirSync(cache, { recursive: true });
    writeFileSync(`${path}.${process.pid}`, await download(description));
    renameSync(`${path}.${process.pid}`, path);
  }
  const text = readFileSync(path, "utf8");
  return { text, document: description.file.endsWith(".json") ? JSON.parse(text) : parse(text) };
}

/** Each as `{ id, path, method }`, in an order that the seed decides. */
export function shuffledOperations(document, seed) {
  const operations = Object.entries(document.paths).flatMap(([path, item]) =>
    METHODS.filter((method) => item[method]).map((method) => ({ id: item[method].operationId, path, method })),
  );
  const ranks = new Map(operations.map(({ id }) => [id, createHash("sha256").update(`${seed}:${id}`).digest("hex")]));
  return operations.sort((a, b) => (ranks.get(a.id) < ranks.get(b.id) ? -1 : 1));
}

/**
 * Model-labelled tasks, as `[operation, query]`, for the first operations by the seed "search". They were written
 * before any search ran. Never tune the search on them.
 */
export function queriesFor({ name }) {
  const lines = readFileSync(new URL(`queries/${name}.tsv`, import.meta.url), "utf8").trim().split("\n");
  return lines.map((line) => line.split("\t"));
}
