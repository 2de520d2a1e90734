import { request } from "../api.js";
import { h } from "./dom.js";
import { toast } from "./feedback.js";
import { form, textField } from "./form.js";
import { button, stack } from "./page.js";

/** `build` gets a function that closes the dialog. */
export function openDialog(title, build) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() });
  dialog.append(
    stack(
      h("h2", {}, title),
      build(() => dialog.close()),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** A form in a dialog, which stays open until `onSubmit` succeeds. */
export function ask({ title, text, onSubmit, ...options }) {
  openDialog(title, (close) => [
    text && h("p", { class: "muted" }, text),
    form({
      ...options,
      aside: button("Close", close),
      async onSubmit(values) {
        await onSubmit(values);
        close();
      },
    }),
  ]);
}

/** Deletes what cannot be made again, once its name has been typed. */
export function deleteButton({ kind, name, path, text, parent }) {
  async function onSubmit({ typed }) {
    if (typed !== name) throw new Error(`That is not the ${kind}'s name.`);
    await request("DELETE", path);
    toast(`Deleted ${name}.`);
    location.hash = parent;
  }
  const open = () => {
    const fields = { typed: textField(`Type ${name} to confirm`, { required: true }) };
    ask({ title: `Delete ${name}?`, text, fields, submit: "Delete", kind: "danger", onSubmit });
  };
  return button(`Delete ${kind}`, open, "danger");
}
