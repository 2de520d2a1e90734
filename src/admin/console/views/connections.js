import { request, segment } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { named, time } from "../ui/format.js";
import { actions, button, card, link } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";

export async function connectionsTab({ path, may }) {
  function revoke({ id, name, user, principal }) {
    ask({
      title: `Revoke this connection to ${name}?`,
      text: `berth deletes the tokens of ${user ?? principal}, who can connect again at the next call.`,
      submit: "Revoke",
      kind: "danger",
      async onSubmit() {
        await request("DELETE", `${path}/connections/${segment(id)}`);
        toast("Revoked.");
        await connections.reload();
      },
    });
  }
  const columns = {
    User: ({ user, principal }) => named(user, principal),
    Provider: ({ name, origin }) => named(name, origin),
    Plugin: ({ server, plugin }) =>
      link(`${path}/servers/${segment(server)}/plugins/${segment(plugin)}/credentials`, `${server} / ${plugin}`),
    Connected: (each) => time(each.connected_at),
    Renewed: (each) => (each.renewed_at ? time(each.renewed_at) : "Never"),
    Actions: may.revoke && ((each) => actions(button("Revoke", () => revoke(each), "danger"))),
  };
  const whenEmpty = "No connections. A user makes one when a plugin needs their own credential.";
  const connections = await pagedTable(`${path}/connections`, columns, whenEmpty, { search: "User, server or plugin" });
  return card(
    { title: "Users' connections", aside: h("small", {}, "Their tokens are never shown.") },
    connections.node,
  );
}
