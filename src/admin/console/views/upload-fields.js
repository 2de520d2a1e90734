// The fields of the upload dialogs.

import { h } from "../ui/dom.js";
import { field, FieldError, oneOfField, selectField, showWhen, textField } from "../ui/form.js";
import { SOURCE_KINDS } from "./source.js";

const GRANT = [
  [true, "Add the origins that it names"],
  [false, "Leave them as they are"],
];

export const isSource = (kind) => kind !== "component";

function fileField(label, hint, accept) {
  const picker = h("input", { type: "file", accept, required: true });
  const suggestName = () => picker.files[0]?.name.replace(/\.(wasm|json|ya?ml)$/, "");
  return { ...field(label, hint, picker, () => picker.files[0]), suggestName };
}

/** It reads as a file that holds the URL, which is what berth takes. */
function urlField() {
  const hint = "Its Streamable HTTP endpoint.";
  const url = textField("URL", { required: true, inputmode: "url", placeholder: "https://example.com/mcp", hint });
  function read() {
    if (!/^https?:\/\/\S+$/.test(url.read())) {
      throw new FieldError(url.control, "The URL must begin with https:// or http://, and have no spaces.");
    }
    return new Blob([url.read()], { type: "text/plain" });
  }
  return { node: url.node, read, suggestName: () => URL.parse(url.read())?.hostname };
}

/** Reads as the file to upload. It starts at the `kind` of a source, or else at a component. */
export function contentField(kind) {
  const choices = {
    component: ["WebAssembly component", fileField("Component", "A .wasm file, from berth build.", ".wasm")],
    openapi: [SOURCE_KINDS.openapi, fileField("Document", "OpenAPI 3.0 or 3.1, in JSON or YAML.", ".json,.yaml,.yml")],
    remote: [SOURCE_KINDS.remote, urlField()],
  };
  return oneOfField("Kind", choices, { value: kind });
}

/** It follows the chosen file or URL, until another name is typed. */
export function nameField(content) {
  const name = textField("Name", { required: true });
  let suggested = "";
  function follow() {
    const isTyped = ![suggested, ""].includes(name.read());
    suggested = content.chosen().suggestName() ?? "";
    if (!isTyped) name.control.value = suggested;
  }
  content.node.addEventListener("input", follow);
  return name;
}

/** Whether to grant a source its origins. A component names none. */
export function grantField(content) {
  const hint = "A plugin can call only its allowed hosts. The operator's policy bounds them.";
  const grant = selectField("Allowed hosts", GRANT, { value: true, hint });
  showWhen(content.chooser, isSource, grant);
  return { node: grant.node, read: () => isSource(content.chooser.read()) && grant.read() };
}

export const prefixField = (hint) => textField("Prefix", { optional: true, hint });

export const signatureField = () =>
  textField("Signature", { hint: "From cosign sign-blob. Needed if the tenant has signing keys." });
