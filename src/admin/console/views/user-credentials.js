import { replaceEntry, savePlugin } from "../settings.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { copyable, toast } from "../ui/feedback.js";
import { button, card, empty, facts } from "../ui/page.js";
import { credentialFields, credentialFrom, GRANTS } from "./user-credential-fields.js";

const code = (text) => text && h("code", {}, text);

function credentialFacts(entry, redirectUrl) {
  return facts({
    Origin: code(entry.origin),
    Grant: GRANTS[entry.grant ?? "authorization_code"],
    "Redirect URL": redirectUrl && [copyable(redirectUrl), h("small", {}, "Register it at the provider.")],
    "Authorization URL": code(entry.authorization_url),
    "Token URL": code(entry.token_url),
    "Revocation URL": code(entry.revocation_url),
    "Client id": code(entry.client_id),
    "Client secret's name": code(entry.client_secret),
    Scopes: entry.scopes?.join(", "),
    Tools: entry.tools?.join(", ") || "All, and prompts and resources too",
  });
}

export function userCredentialsTab({ path, item, may, refresh }) {
  const entries = item.settings.user_credentials ?? [];
  async function replace(before, after, done) {
    await savePlugin(path, item, { user_credentials: replaceEntry(entries, before, after) });
    await refresh();
    toast(done);
  }
  function edit(before) {
    ask({
      title: before ? `Edit ${before.name}` : "New user credential",
      text: before && "Users connect again if a change affects where their tokens go, or what those allow.",
      fields: credentialFields(before ?? {}),
      layout: "columns",
      submit: "Save",
      reload: refresh,
      onSubmit: (values) => replace(before, { ...before, ...credentialFrom(values) }, `Saved ${values.name}.`),
    });
  }
  function remove(entry) {
    ask({
      title: `Remove ${entry.name}?`,
      text: `The plugin's requests to ${entry.origin} go without its users' tokens.`,
      submit: "Remove",
      kind: "danger",
      reload: refresh,
      onSubmit: () => replace(entry, undefined, `Removed ${entry.name}.`),
    });
  }
  function entryCard(entry) {
    const aside = may.manage && [button("Edit", () => edit(entry)), button("Remove", () => remove(entry), "danger")];
    return card({ title: entry.name, aside }, credentialFacts(entry, item.redirect_urls[entry.name]));
  }
  const about = "berth adds each user's own OAuth token to the plugin's requests for an origin.";
  return [
    card(
      { title: "User credentials", aside: may.manage && button("New user credential", () => edit(), "primary") },
      entries.length > 0 ? h("p", { class: "muted" }, about) : empty(`None. With one, ${about}`),
    ),
    entries.map(entryCard),
  ];
}
