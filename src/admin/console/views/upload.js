// The dialogs that upload a new plugin, and a new version of one.

import { currentPath } from "../address.js";
import { create, find, segment } from "../api.js";
import { ask } from "../ui/dialog.js";
import { failureToast, toast } from "../ui/feedback.js";
import { numberField } from "../ui/form.js";
import { button, link } from "../ui/page.js";
import { contentField, grantField, isSource, nameField, prefixField, signatureField } from "./upload-fields.js";
import { upload } from "./upload-request.js";

const CHECKED = "berth checks it and starts it before any caller sees it.";

const isClash = (error) => error.status === 409 && error.message.startsWith("name clash");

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

function describeUpload({ name, version, staged, granted = [] }) {
  const release = staged
    ? `Version ${staged.version} of ${name} is staged.`
    : `Version ${version} of ${name} is active.`;
  return granted.length > 0 ? `${release} Added to its allowed hosts: ${granted.join(", ")}` : release;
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
    toast(describeUpload(plugin));
    if (dialog.open) follow(plugin);
    // Another page may have a form that is half filled in.
    else if (currentPath() === openedAt) refresh();
  }
  const dialog = ask({ ...options, fields, submit: "Upload", busy: "Checking…", onSubmit });
}

function nameIsTaken(path, name) {
  const advice = ["Choose another name, or ", link(path, `open ${name}`), " to upload a new version of it."];
  return Object.assign(new Error(`${name} already exists.`), { title: "The name is taken", advice });
}

/** A source is read under its plugin's settings, and a plugin has no page for them until it exists. */
function offerSettingsFirst(path, prefix) {
  async function prepare() {
    try {
      if (!(await find(path))) await create(`${path}/settings`, { prefix });
      location.hash = `${path}/settings`;
    } catch (error) {
      failureToast("Make the plugin", error);
    }
  }
  return [
    "If it needs a secret or a config value, set that up and then upload it. ",
    button("Settings first", prepare),
  ];
}

export function askForPlugin({ serverPath, may, refresh }) {
  const pathOf = (name) => `${serverPath}/plugins/${segment(name)}`;
  const file = contentField();
  const fields = { file, name: nameField(file) };
  if (may.manage) fields.grant = grantField(file);
  if (may.manage) fields.prefix = prefixField("Put before its tools' names, if another plugin has the same ones.");
  fields.signature = signatureField();

  async function send({ name, ...values }) {
    // A plugin's settings can come before its first version.
    const prepared = await find(pathOf(name));
    if (prepared?.version || prepared?.staged) throw nameIsTaken(pathOf(name), name);
    try {
      return await upload(pathOf(name), prepared, values);
    } catch (error) {
      const mayLackSettings = error.status === 422 && isSource(file.chooser.read());
      if (mayLackSettings && may.manage) error.advice ??= offerSettingsFirst(pathOf(name), values.prefix);
      throw error;
    }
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
  const file = contentField(item.source?.kind);
  const fields = { file, ...(may.manage && { grant: grantField(file) }), stage, signature: signatureField() };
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
