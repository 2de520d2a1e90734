import { ifMatch, request } from "../api.js";
import { h } from "./dom.js";
import { failureToast, toast } from "./feedback.js";
import { FieldError, form, textField } from "./form.js";
import { button, stack } from "./page.js";

/** `build` gets a function that closes the dialog. Leaving the page closes it too, since it acts on that page. */
export function openDialog(title, build) {
  const dialog = h("dialog", { "aria-label": title, onclose });
  const close = () => dialog.close();
  function onclose() {
    removeEventListener("hashchange", close);
    dialog.remove();
  }
  addEventListener("hashchange", close);
  dialog.append(stack(h("h2", {}, title), build(close)));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A form in a dialog, which stays open until `onSubmit` succeeds. If it is closed while that runs, a failure is shown
 * over the page. Returns the dialog.
 */
export function ask({ title, text, reload, onSubmit, ...options }) {
  async function submit(values) {
    try {
      await onSubmit(values);
    } catch (error) {
      // The sign-in page says that the credential was refused.
      if (!dialog.open && error.status !== 401) failureToast(title, error);
      throw error;
    }
    dialog.close();
  }
  function closeAndReload() {
    dialog.close();
    reload();
  }
  const dialog = openDialog(title, (close) => [
    text && h("p", { class: "muted" }, text),
    form({ ...options, aside: button("Close", close), reload: reload && closeAndReload, onSubmit: submit }),
  ]);
  return dialog;
}

/** Deletes what cannot be made again, once its name has been typed, and only if it is still as `etag` says. */
export function deleteButton({ kind, name, path, text, parent, etag, refresh }) {
  function open() {
    const confirmation = textField(`Type ${name} to confirm`, { required: true });
    async function onSubmit({ typed }) {
      if (typed !== name) throw new FieldError(confirmation.control, `That is not the ${kind}'s name.`);
      await request("DELETE", path, undefined, ifMatch(etag));
      toast(`Deleted ${name}.`);
      location.hash = parent;
    }
    const fields = { typed: confirmation };
    ask({ title: `Delete ${name}?`, text, fields, submit: "Delete", kind: "danger", reload: refresh, onSubmit });
  }
  return button(`Delete ${kind}`, open, "danger");
}
