// The dialogs that upload a new plugin, and a new version of one.

import { currentPath } from "../address.js";
import { find, segment } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { field, numberField, textField } from "../ui/form.js";
import { link } from "../ui/page.js";
import { upload } from "./upload-request.js";

const CHECKED = "berth checks, compiles and starts it before any caller sees it.";

const isClash = (error) => error.status === 409 && error.message.startsWith("name clash");

function fileField() {
  const picker = h("input", { type: "file", accept: ".wasm", required: true });
  return field("Component", "A .wasm file, from berth build.", picker, () => picker.files[0]);
}

/** It follows the chosen file, until another name is typed. */
function nameField(file) {
  const name = textField("Name", { required: true });
  let suggested = "";
  file.control.addEventListener("change", () => {
    const isTyped = ![suggested, ""].includes(name.read());
    suggested = file.read()?.name.replace(/\.wasm$/, "") ?? "";
    if (!isTyped) name.control.value = suggested;
  });
  return name;
}

const prefixField = (hint) => textField("Prefix", { optional: true, hint });
const signatureField = () =>
  textField("Signature", { hint: "From cosign sign-blob. Needed if the tenant has signing keys." });

function adviseOnClash(error, prefix) {
  if (error.message.includes("://")) {
    error.advice ??= "A prefix does not rename resources, so these plugins need a server each.";
  } else if (prefix) {
    error.advice ??= "Type a prefix above, and upload it again.";
    prefix.node.hidden = false;
    prefix.control.focus();
  } else {
    error.advice ??= "An administrator of the tenant can give the plugin a prefix.";
  }
}

/** `send` returns the plugin's view, which `follow` gets if the dialog is still open. If not, the upload goes on. */
function askForUpload({ fields, send, follow, refresh, ...options }) {
  const openedAt = currentPath();
  const announce = () => toast("The upload goes on. Keep this tab open to see how it ends.");
  async function onSubmit(values) {
    dialog.addEventListener("close", announce);
    try {
      finish(await send(values));
    } catch (error) {
      if (isClash(error)) adviseOnClash(error, fields.prefix);
      throw error;
    } finally {
      dialog.removeEventListener("close", announce);
    }
  }
  function finish(plugin) {
    const { name, version, staged } = plugin;
    toast(staged ? `Version ${staged.version} of ${name} is staged.` : `Version ${version} of ${name} is active.`);
    if (dialog.open) follow(plugin);
    // Another page may have a form that is half filled in.
    else if (currentPath() === openedAt) refresh();
  }
  const dialog = ask({ ...options, fields, submit: "Upload", busy: "Compiling…", onSubmit });
}

function nameIsTaken(path, name) {
  const advice = ["Choose another name, or ", link(path, `open ${name}`), " to upload a new version of it."];
  return Object.assign(new Error(`${name} already exists.`), { title: "The name is taken", advice });
}

export function askForPlugin({ serverPath, may, refresh }) {
  const pathOf = (name) => `${serverPath}/plugins/${segment(name)}`;
  const file = fileField();
  const fields = { file, name: nameField(file) };
  if (may.manage) fields.prefix = prefixField("Put before its tools' names, if another plugin has the same ones.");
  fields.signature = signatureField();

  async function send({ name, ...values }) {
    // A plugin's settings can come before its first version.
    const prepared = await find(pathOf(name));
    if (prepared?.version || prepared?.staged) throw nameIsTaken(pathOf(name), name);
    return upload(pathOf(name), prepared, values);
  }
  const follow = ({ name }) => (location.hash = pathOf(name));
  askForUpload({ title: "Upload a plugin", text: CHECKED, fields, send, follow, refresh });
}

export function askForVersion({ path, item, may, refresh }) {
  const stage = numberField("Stage for a percentage of callers", {
    max: 100,
    placeholder: "Activate at once",
    hint: "The active version keeps the other callers.",
  });
  const fields = { file: fileField(), stage, signature: signatureField() };
  if (may.manage) {
    fields.prefix = prefixField("It renames the tools and prompts of the active version too, at once.");
    fields.prefix.node.hidden = true;
  }
  askForUpload({
    title: `Upload a version of ${item.name}`,
    text: [CHECKED, item.staged && ` It takes the place of the staged version ${item.staged.version}.`],
    fields,
    send: (values) => upload(path, item, values),
    follow: refresh,
    refresh,
    reload: refresh,
  });
}
