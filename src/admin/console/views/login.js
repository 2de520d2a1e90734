import { credential, request } from "../api.js";
import { h, put } from "../ui/dom.js";
import { errorNotice, outlet } from "../ui/feedback.js";
import { form, textField } from "../ui/form.js";
import { brand } from "./shell.js";

/** `error` says why the last sign-in ended. */
export function loginView(error, onSignedIn) {
  const reason = put(outlet(), error && errorNotice(error));
  const token = textField("Admin token or tenant-admin key", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    hint: "The admin token is BERTH_ADMIN_TOKEN, or the file admin.token in the data directory.",
  });
  async function onSubmit({ token }) {
    put(reason);
    if (/[^ -~]/.test(token)) throw new Error("A token or key has only ASCII characters.");
    const status = await request("GET", "/status", undefined, { token });
    credential.set(token);
    onSignedIn(status);
  }
  const body = [brand(), h("h1", {}, "Sign in"), reason, form({ fields: { token }, submit: "Sign in", onSubmit })];
  return h("main", { class: "login" }, h("div", { class: "card stack" }, body));
}
