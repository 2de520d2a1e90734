// A plugin that is made of an OpenAPI document or a remote server: where it comes from, and what waits for approval.

import { get, ifMatch, request } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { errorNotice, notice, toast } from "../ui/feedback.js";
import { form } from "../ui/form.js";
import { duration, time } from "../ui/format.js";
import { button, card, facts } from "../ui/page.js";
import { changesList } from "./version-changes.js";

export const SOURCE_KINDS = { openapi: "OpenAPI document", remote: "Remote MCP server" };
export const DEFAULT_REFRESH_SECONDS = 300;

/** A staged version is newer than the active one too, but it has callers already, and buttons of its own. */
export function heldVersion({ source, staged }) {
  const version = source?.held_version ?? null;
  return version === staged?.version ? null : version;
}

function describeRefresh({ every_seconds: seconds = DEFAULT_REFRESH_SECONDS, hold } = {}) {
  const when = seconds === 0 ? "Not on a timer" : `Every ${duration(seconds)}`;
  return `${when}. ${hold ? "Changes wait for approval" : "Changes become active at once"}.`;
}

function describeReading(before, after) {
  if (after.version !== before.version) return `Read it again. Version ${after.version} is active.`;
  const held = heldVersion(after);
  return held ? `Read it again. Version ${held} waits for approval.` : "Read it again. Nothing has changed.";
}

function readAgainForm({ path, item, signal, refresh }) {
  async function onSubmit() {
    try {
      toast(describeReading(item, await request("POST", `${path}/refresh`)));
    } catch (error) {
      // berth keeps why a reading failed, and the page shows that.
      if (error.status !== 422) throw error;
      toast(`The source of ${item.name} could not be read.`);
    }
    // Reading can be slow, and another page may have a form that is half filled in.
    if (!signal.aborted) await refresh();
  }
  return form({ submit: "Read again", busy: "Reading…", kind: null, onSubmit });
}

function failureNotice({ version, source }) {
  return notice(
    "bad",
    h("strong", {}, "The last reading failed"),
    h("p", { class: "prose" }, source.error),
    h("p", {}, `Callers still see the catalog of version ${version}.`),
  );
}

export function sourceCard(context) {
  const { source, settings } = context.item;
  if (!source) return null;
  const origins = source.origins.map((origin) => h("div", {}, h("code", {}, origin)));
  const about = facts({
    Kind: SOURCE_KINDS[source.kind] ?? source.kind,
    Origins: origins.length > 0 ? origins : "None",
    "Last read": source.read_at && time(source.read_at),
    Refresh: source.live && describeRefresh(settings.refresh),
  });
  const failure = source.error ? failureNotice(context.item) : null;
  return card({ title: "Source" }, about, failure, source.live && context.may.deploy && readAgainForm(context));
}

function approveButton({ path, item, refresh }, version) {
  async function onSubmit() {
    try {
      await request("POST", `${path}/approve`, { version }, ifMatch(item.etag));
    } catch (error) {
      // The tag tells of another active version, but not of another held one.
      error.isStale = error.status === 409 && error.message.includes("not the held one");
      throw error;
    }
    toast(`Version ${version} is active.`);
    refresh();
  }
  const title = `Approve version ${version}?`;
  const text = `It takes the place of version ${item.version} at once, for every caller.`;
  return button("Approve", () => ask({ title, text, submit: "Approve", reload: refresh, onSubmit }), "primary");
}

export async function heldCard(context) {
  const { path, item, may } = context;
  const version = heldVersion(item);
  if (!version) return null;
  const title = `Version ${version} waits for approval`;
  try {
    const { items } = await get(`${path}/versions/${version}/changes`, { exact: true });
    const changes = changesList(items, [`v${item.version}, active`, `v${version}, held`]);
    return card({ title, aside: may.deploy && approveButton(context, version) }, changes);
  } catch (error) {
    // The rest of the page is still of use, but nobody should approve what they could not see.
    return card({ title }, errorNotice(error));
  }
}
