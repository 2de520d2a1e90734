import { request } from "../api.js";
import { credential } from "../credential.js";
import { Problem } from "../http.js";
import { beginSignIn, listIssuers } from "../sign-in.js";
import { h, put } from "../ui/dom.js";
import { errorNotice, notice, outlet } from "../ui/feedback.js";
import { form, textField } from "../ui/form.js";
import { button, stack } from "../ui/page.js";
import { brand } from "./shell.js";

const INSECURE = "Signing in at an issuer needs HTTPS or localhost. Open the console at such an address.";
const UNKNOWN_TOKEN = "It may be mistyped, expired or revoked. A key with the role client cannot sign in here.";
const JWT = /^eyJ[\w-]+\.[\w-]+\.[\w-]+$/;

const unreachableNotice = ({ name }) => notice("warn", `berth cannot reach ${name} to sign you in. Its log says why.`);

function issuerButtons(issuers, report) {
  const buttons = issuers.map((issuer) => {
    const each = button(`Sign in with ${issuer.name}`, () => beginSignIn(issuer).catch(report), "primary wide");
    each.disabled = !isSecureContext;
    return each;
  });
  return stack(buttons, !isSecureContext && notice("warn", INSECURE), h("p", { class: "or" }, "or"));
}

async function statusFor(token) {
  try {
    return await request("GET", "/status", undefined, { token });
  } catch (error) {
    if (error.status !== 401) throw error;
    // berth says what is wrong with an issuer's token. Of any other it knows only that it is none of its own.
    const hint = JWT.test(token) ? `The reason: ${error.message}.` : UNKNOWN_TOKEN;
    throw new Problem({ title: "berth does not accept this token or key.", detail: hint });
  }
}

/** `error` says why the last sign-in ended. */
export function loginView(error, onSignedIn) {
  const reason = put(outlet(), error && errorNotice(error));
  const choices = outlet();
  const report = (failure) => put(reason, errorNotice(failure));
  // The form does not wait for these, so that the admin token works while an issuer is down.
  listIssuers().then(
    ({ issuers, unreachable }) =>
      put(choices, unreachable.map(unreachableNotice), issuers.length > 0 && issuerButtons(issuers, report)),
    (failure) => put(choices, notice("warn", `The issuers cannot be listed: ${failure.message}`)),
  );

  const token = textField("Admin token or key", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    hint: "The admin token is BERTH_ADMIN_TOKEN, or the file admin.token in the data directory.",
  });
  async function onSubmit({ token }) {
    put(reason);
    if (/[^ -~]/.test(token)) throw new Error("A token or key has only ASCII characters.");
    const status = await statusFor(token);
    credential.set(token);
    onSignedIn(status);
  }
  const tokenForm = form({ fields: { token }, submit: "Sign in", onSubmit });
  const body = [brand(), h("h1", {}, "Sign in"), reason, choices, tokenForm];
  return h("main", { class: "login" }, h("div", { class: "card stack" }, body));
}
