// Shows the sign-in form or the console, whichever the credential allows.

import { get, session } from "./api.js";
import { credential } from "./credential.js";
import { Problem } from "./http.js";
import { Live } from "./live.js";
import { Roles } from "./roles.js";
import { startRouter } from "./router.js";
import { finishSignIn } from "./sign-in.js";
import { toast } from "./ui/feedback.js";
import { loginView } from "./views/login.js";
import { shellView } from "./views/shell.js";

const app = document.querySelector("#app");
let shown = new AbortController();

/** Ends what is on the screen, and returns a signal that aborts when the next thing ends. */
function clearScreen() {
  shown.abort();
  shown = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  return shown.signal;
}

function showConsole(status) {
  const signal = clearScreen();
  const roles = new Roles(status.roles);
  const live = new Live(status, signal);
  const shell = shellView(status, roles, () => signOut());
  app.replaceChildren(shell.node);
  startRouter(shell, { live, roles }, signal);

  // A binding can be given or taken away at any time.
  function followRoles() {
    if (live.error?.status === 403) signOutWithoutRole(live.error);
    else if (JSON.stringify(live.status.roles) !== JSON.stringify(status.roles)) showConsole(live.status);
  }
  live.addEventListener("sample", followRoles, { signal });
  live.addEventListener("sample", () => shell.showLiveness(live.error === null), { signal });
}

function showLogin(error) {
  clearScreen();
  document.title = "Sign in · berth";
  app.replaceChildren(loginView(error, showConsole));
  app.querySelector("input").focus();
}

function signOut(error) {
  credential.clear();
  showLogin(error);
}

function signOutWithoutRole({ message }) {
  signOut(new Problem({ title: "You have no role", detail: message }));
}

function signOutAsRefused({ detail: problem }) {
  const detail = credential.isFromIssuer() ? problem.message : "Your token or key has expired, or was revoked.";
  signOut(new Problem({ title: "Your sign-in has ended", detail }));
}

async function start() {
  const failure = await finishSignIn().catch((error) => error);
  if (!credential.get()) return showLogin(failure);
  // A stray link does not end the sign-in that this tab already has.
  if (failure) toast(`${failure.title}. ${failure.message}`);
  try {
    showConsole(await get("/status"));
  } catch (error) {
    if (error.status === 403) signOutWithoutRole(error);
    else if (error.status !== 401) showLogin(error);
  }
}

session.addEventListener("refused", signOutAsRefused);
start();
