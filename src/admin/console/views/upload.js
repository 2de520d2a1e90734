import { request, segment } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { field, numberField, textField } from "../ui/form.js";

/** Uploads a version of `plugin`, or without one asks for a name. */
export function askForUpload({ serverPath, plugin, refresh }) {
  const picker = h("input", { type: "file", accept: ".wasm", required: true });
  const fields = { file: field("Component", "A .wasm file, from berth build.", picker, () => picker.files[0]) };
  if (plugin) {
    const hint = "The active version keeps the other callers.";
    fields.stage = numberField("Stage for a percentage of callers", {
      max: 100,
      placeholder: "Activate at once",
      hint,
    });
  } else {
    fields.name = textField("Name", { required: true, hint: "A plugin that has this name gets a new version." });
    picker.addEventListener("change", () => {
      fields.name.control.value ||= picker.files[0]?.name.replace(/\.wasm$/, "") ?? "";
    });
  }
  fields.signature = textField("Signature", { hint: "From cosign sign-blob. Needed if the tenant has signing keys." });

  async function onSubmit({ file, name = plugin, stage, signature }) {
    const path = `${serverPath}/plugins/${segment(name)}`;
    const headers = signature ? { "berth-signature": signature } : {};
    const uploaded = await request("PUT", stage === undefined ? path : `${path}?stage=${stage}`, file, { headers });
    toast(uploaded.staged ? `Staged version ${uploaded.staged.version}.` : `Version ${uploaded.version} is active.`);
    if (plugin) refresh();
    else location.hash = path;
  }
  const title = plugin ? `Upload a version of ${plugin}` : "Upload a plugin";
  const text = "berth checks, compiles and starts it before any caller sees it.";
  ask({ title, text, fields, submit: "Upload", busy: "Compiling…", onSubmit });
}
