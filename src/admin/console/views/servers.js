import { create, segment } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { badge } from "../ui/feedback.js";
import { selectField, textField } from "../ui/form.js";
import { counted } from "../ui/format.js";
import { button, card, link, row } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";
import { warningsBadge } from "../ui/warnings.js";

const AUTH = { key: "API key", oauth: "OAuth", key_or_oauth: "API key or OAuth", none: "Open to anyone" };

/** Without a `value` it starts at the first mode that the tenant's policy permits, but never as open to anyone. */
export function authField({ effective_policy: policy }, value) {
  const isPermitted = (auth) => auth.split("_or_").every((mode) => policy.auth?.includes(mode) ?? true);
  const label = (auth) => (isPermitted(auth) ? AUTH[auth] : `${AUTH[auth]} (against the policy)`);
  const options = Object.keys(AUTH).map((auth) => [auth, label(auth)]);
  return selectField("Access", options, { value: value ?? ["key", "oauth"].find(isPermitted) });
}

export const authBadge = ({ auth }) => badge(auth === "none" ? "warn" : "plain", AUTH[auth]);

export function sharingBadges({ mounts = [], shares = [], directory }) {
  return [
    mounts.length > 0 && badge("info", counted(mounts.length, "mount")),
    shares.length > 0 && badge("violet", counted(shares.length, "share")),
    directory && badge("plain", "Listed"),
  ];
}

export async function serversTab({ path, item, may }) {
  const pathOf = (name) => `${path}/servers/${segment(name)}`;
  function newServer() {
    ask({
      title: "New server",
      text: "A server is one MCP endpoint, and offers what its plugins do.",
      fields: { name: textField("Name", { required: true }), auth: authField(item) },
      submit: "Create",
      async onSubmit({ name, auth }) {
        await create(pathOf(name), { auth });
        location.hash = pathOf(name);
      },
    });
  }
  const columns = {
    Name: ({ name }) => link(pathOf(name), name),
    URL: ({ url }) => h("code", {}, url),
    Access: (server) => row(authBadge(server), sharingBadges(server), warningsBadge(server)),
    Plugins: ({ plugins }) => plugins.join(", ") || "None",
  };
  const servers = await pagedTable(`${path}/servers`, columns, "No servers yet.", { search: "Name" });
  return card({ title: "Servers", aside: may.manage && button("New server", newServer, "primary") }, servers.node);
}
