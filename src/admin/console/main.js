// Shows the sign-in form or the console, whichever the credential allows.

import { credential, get, session } from "./api.js";
import { Live } from "./live.js";
import { startRouter } from "./router.js";
import { loginView } from "./views/login.js";
import { shellView } from "./views/shell.js";

const app = document.querySelector("#app");
let signedIn = new AbortController();

function showConsole(status) {
  signedIn = new AbortController();
  const { signal } = signedIn;
  const shell = shellView(status, () => signOut());
  app.replaceChildren(shell.node);
  startRouter(shell, { live: new Live(status, signal), isOperator: status.tenant === null }, signal);
}

function showLogin(error) {
  signedIn.abort();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  document.title = "Sign in · berth";
  app.replaceChildren(loginView(error, showConsole));
  app.querySelector("input").focus();
}

function signOut(error) {
  credential.clear();
  showLogin(error);
}

session.addEventListener("refused", (event) => signOut(event.detail));
if (credential.get()) get("/status").then(showConsole, showLogin);
else showLogin();
