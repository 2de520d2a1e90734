import { create, segment } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { badge } from "../ui/feedback.js";
import { selectField, textField } from "../ui/form.js";
import { button, card, link } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";

const AUTH = { key: "API key", oauth: "OAuth", none: "Open to anyone" };

export const authField = (value) => selectField("Access", Object.entries(AUTH), { value });
export const authBadge = ({ auth }) => badge(auth === "none" ? "warn" : "plain", AUTH[auth]);

export async function serversTab({ path }) {
  const pathOf = (name) => `${path}/servers/${segment(name)}`;
  function newServer() {
    ask({
      title: "New server",
      text: "A server is one MCP endpoint, and offers what its plugins do.",
      fields: { name: textField("Name", { required: true }), auth: authField("key") },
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
    Access: authBadge,
    Plugins: ({ plugins }) => plugins.join(", ") || "None",
  };
  const servers = await pagedTable(`${path}/servers`, columns, "No servers yet.");
  return card({ title: "Servers", aside: button("New server", newServer, "primary") }, servers.node);
}
