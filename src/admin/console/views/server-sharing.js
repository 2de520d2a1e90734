// The fields for a server's `mounts`, `shares` and `directory`.

import { h } from "../ui/dom.js";
import { areaField, group, listField, nodesOf, oneOfField, readAll, selectField, textField } from "../ui/form.js";
import { lineField, rowsField } from "../ui/rows.js";

const CALLERS = [
  [false, "With a key or a token"],
  [true, "Anonymous ones too"],
];

/** An empty box leaves the patterns unset, which means all tools. A stored empty list means none, and is kept. */
function toolsField(stored) {
  const placeholder = stored?.length === 0 ? "None" : "All";
  const list = listField("Tools", { value: stored, placeholder, compact: true });
  function read() {
    const patterns = list.read();
    return patterns.length > 0 || patterns === stored ? patterns : undefined;
  }
  return { node: list.node, read };
}

function mountField({ server, tools, prefix } = {}) {
  return lineField({
    server: textField("Server", { value: server, required: true, class: "mono", placeholder: "tenant/server" }),
    tools: toolsField(tools),
    prefix: textField("Prefix", { value: prefix, optional: true, class: "mono" }),
  });
}

export function mountsField(mounts) {
  return rowsField("Mounts", {
    value: mounts,
    entryField: mountField,
    noun: "mount",
    hint: "Tools of other servers, offered at this one's URL. One pattern to a line, in which * stands for any text.",
  });
}

function shareField(share = {}) {
  const placeholder = "tenant, tenant/server or *";
  return lineField({
    with: textField("With", { value: share.with, required: true, class: "mono", placeholder }),
    tools: toolsField(share.tools),
    anonymous: selectField("Callers", CALLERS, { value: share.anonymous }),
  });
}

export function sharesField(shares) {
  return rowsField("Shares", {
    value: shares,
    entryField: shareField,
    noun: "share",
    hint: "Who may mount this server's tools. They run under its grants, rules and limits. Removing a share acts at once.",
  });
}

function entryField({ description, title, website_url: website } = {}) {
  const fields = {
    description: areaField("Description", {
      value: description,
      required: true,
      class: "compact",
      hint: "Up to 100 characters.",
    }),
    title: textField("Title", { value: title, optional: true }),
    website_url: textField("Website", { value: website, optional: true, placeholder: "https://example.com" }),
  };
  return { node: h("div", { class: "columns" }, nodesOf(fields)), read: () => readAll(fields) };
}

export function directoryField(entry) {
  const choices = { unlisted: ["Not listed"], listed: ["Listed", entryField(entry)] };
  const listing = oneOfField("Listing", choices, { value: entry ? "listed" : "unlisted" });
  const hint = "The directory at /v0.1/servers shows each caller the listed servers that it may use.";
  return { node: group("Directory", hint, listing.node), read: listing.read };
}
