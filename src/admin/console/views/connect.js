// How to connect to a server, for each of the common clients.

import { currentPath, keepQuery } from "../address.js";
import { segment } from "../api.js";
import { h, put } from "../ui/dom.js";
import { copyButton } from "../ui/feedback.js";
import { filterBar, oneOfFilter } from "../ui/filters.js";
import { card, link, stack } from "../ui/page.js";
import { APPS } from "./connect-apps.js";
import { PROGRAMS } from "./connect-programs.js";

const CLIENTS = { ...APPS, ...PROGRAMS };
const METHODS = [
  ["key", "An API key"],
  ["oauth", "OAuth"],
];

/**
 * What a client's steps are made from. `auth` is `key`, `oauth` or `none`, and `variable` is the environment variable
 * that holds the credential.
 */
function targetOf(tenant, server, auth) {
  // Clients allow fewer characters in a name than berth does.
  const name = `${tenant}-${server.name}`.replaceAll(".", "-").replace(/^-+/, "");
  const keyVariable = `MCP_KEY_${tenant.toUpperCase().replace(/\W/g, "_")}`;
  const variable = { key: keyVariable, oauth: "MCP_ACCESS_TOKEN" }[auth];
  return { name, url: server.url, versions: server.protocol_versions, auth, variable };
}

function credentialNote(auth, { tenant, may }) {
  if (auth === "none") return "This server is open to anyone, so a client needs no credential.";
  if (auth === "oauth") {
    return (
      "Each user signs in at your identity provider. If that does not let clients register themselves, " +
      "the client also needs a client id from it."
    );
  }
  const keys = may.read ? link(`/tenants/${segment(tenant)}/keys`, "API key") : "API key";
  return ["The client needs an ", keys, ` of ${tenant}.`];
}

/** A step has `text`, and perhaps `code` to copy. */
function stepItem({ text, code }) {
  if (!code) return h("li", {}, text);
  const block = h("pre", { tabindex: 0 }, code);
  return h("li", {}, h("div", { class: "spread" }, h("span", {}, text), copyButton(code, block)), block);
}

export function connectTab(context) {
  const { tenant, item: server } = context;
  const path = currentPath();
  const body = stack();
  const clients = Object.entries(CLIENTS).map(([id, { label }]) => [id, label]);
  const filters = {
    client: oneOfFilter("Client", clients),
    auth: server.auth === "key_or_oauth" && oneOfFilter("Credential", METHODS),
  };
  const choices = filterBar(filters, () => {
    keepQuery(path, choices.read());
    draw();
  });

  function draw() {
    const { client, auth = server.auth } = choices.read();
    const steps = CLIENTS[client].steps(targetOf(tenant, server, auth)).filter(Boolean);
    put(body, h("p", {}, credentialNote(auth, context)), h("ol", { class: "steps" }, steps.map(stepItem)));
  }

  draw();
  return card({ title: "How to connect" }, choices.node, body);
}
