// The image's build, as far as it can be checked without a container engine.

import { DockerfileParser } from "dockerfile-ast";
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { admitted, copyContext, readFromCheckout, trackedFiles, trackedUnder } from "./support/build-context.js";
import { ONLY_IN_FULL, run } from "./support/system.js";

const dockerfile = DockerfileParser.parse(readFromCheckout("deploy/Dockerfile"));
const buildCommand = dockerfile
  .getInstructions()
  .map((instruction) => instruction.getArgumentsContent())
  .find((text) => text.includes("cargo build"));
const buildFlags = /cargo build ([^&]+)/.exec(buildCommand)[1].trim().split(/\s+/);
const embeddedFolders = readFromCheckout("build.rs").match(/(?<=")(src|plugins)\/[^"]+/g);

/** Selects no more targets, but gives the dependencies the features with which clippy has checked them. */
const CLIPPYS_FEATURES = ["--workspace", "--examples"];

/**
 * Cargo takes a copy of a workspace for the original, so the two would overwrite each other's results. A profile
 * setting that only berth has gives the copy results of its own, while the dependencies' are shared.
 */
const OWN_RESULTS = "--config=profile.dev.package.berth.codegen-units=255";

/** Checks what the Dockerfile builds, and returns cargo's report on each of berth's own targets. */
function check(context, moreFlags = CLIPPYS_FEATURES) {
  const flags = [...buildFlags.filter((flag) => flag !== "--release"), ...moreFlags, OWN_RESULTS];
  const options = { cwd: context, maxBuffer: Infinity };
  const output = run("cargo", ["check", ...flags, "--message-format=json-render-diagnostics"], options);
  const messages = output.trim().split("\n").map(JSON.parse);
  return messages.filter((each) => each.reason === "compiler-artifact" && each.manifest_path.startsWith(context));
}

function assertCompiles(moreFlags) {
  const targets = check(copyContext(), moreFlags).map(({ target, fresh }) => ({ kind: target.kind[0], fresh }));
  // `fresh` would mean that cargo took an earlier result, and read nothing.
  const expected = ["custom-build", "lib", "bin"].map((kind) => ({ kind, fresh: false }));
  assert.deepEqual(targets, expected);
}

test("the build context compiles, with the locked dependencies", () => {
  assert.ok(buildFlags.includes("--locked"));
  assertCompiles();
});

test("it also compiles without the features that only tests and fuzzers ask for", ONLY_IN_FULL, () => {
  assertCompiles([]);
});

test("it does not compile without a member of the workspace", () => {
  assert.throws(() => check(copyContext(["fuzz"])), { stderr: /failed to load manifest for workspace member/ });
});

test("it does not compile without a folder that the binary embeds, whatever was checked before", () => {
  assert.throws(() => check(copyContext(["plugins/wit"])), { stderr: /plugins\/wit" is not a directory/ });
});

// A folder that lacked only some of its files would still compile.
test("it has every file of the folders that the binary embeds", () => {
  for (const folder of embeddedFolders) {
    const files = trackedUnder(folder);
    assert.notEqual(files.length, 0, folder);
    assert.deepEqual(admitted(files), files);
  }
});

test("it has whatever the Dockerfile copies from it", () => {
  const context = copyContext();
  const sources = dockerfile
    .getCOPYs()
    .filter((copy) => !copy.getFromFlag())
    .flatMap((copy) => copy.getArguments().slice(0, -1))
    .map((argument) => argument.getValue());
  assert.notEqual(sources.length, 0);
  for (const source of sources) assert.ok(existsSync(join(context, source)), source);
});

test("it has no data directory, .env file or build output, wherever they were left", () => {
  const leftovers = [
    ".env",
    ".env.local",
    "berth-data/master.key",
    "target/debug/berth",
    "node_modules/yaml/package.json",
    ".venv/pyvenv.cfg",
  ];
  const folders = new Set(trackedFiles.map((path) => join(path, "..")));
  const paths = [...folders].flatMap((folder) => leftovers.map((leftover) => join(folder, leftover)));
  assert.deepEqual(admitted([...paths, "data/master.key", ".git/config"]), []);
});

test("the Dockerfile's Rust is no older than the crate needs", () => {
  const builder = dockerfile.getFROMs().find((from) => from.getImageName() === "rust");
  const [provided] = builder.getImageTag().split("-");
  const [, needed] = /^rust-version = "(.+)"/m.exec(readFromCheckout("Cargo.toml"));
  assert.ok(provided.localeCompare(needed, "en", { numeric: true }) >= 0, `${provided} is older than ${needed}`);
});
