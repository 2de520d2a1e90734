import { h } from "./dom.js";
import { button } from "./page.js";

export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, content);

/** An error can have a `title`, and as `advice` text or nodes that say what to do about it. */
export function errorNotice({ title, message, advice }) {
  // A message of several lines may quote a document, and point at a column in it.
  const text = h("p", { class: message.includes("\n") ? "prose mono" : "prose" }, message);
  const content = [title && h("strong", {}, title), text, advice && h("p", {}, advice)];
  return h("div", { class: "notice bad", role: "alert" }, content);
}

/** For a change that berth refused because its page is out of date. */
export function staleNotice({ message }, { reload, hasFields }) {
  return h(
    "div",
    { class: "notice warn", role: "alert" },
    h("strong", {}, "Somebody else changed this after you opened it"),
    h("p", { class: "prose" }, `Your change was not made: ${message}.`),
    hasFields && h("p", {}, "What you typed stays until you load the current values."),
    button("Load the current values", () => reload()),
  );
}

/** A place for a notice, which takes no room while it is empty. */
export const outlet = () => h("div", { class: "outlet" });

export function toast(text) {
  const node = h("p", {}, text);
  const toasts = document.querySelector("#toasts");
  toasts.querySelector(":scope > p")?.remove();
  toasts.append(node);
  setTimeout(() => node.remove(), 8000);
}

/** For a failure whose form has gone. It stays until it is dismissed. */
export function failureToast(what, { message }) {
  const node = errorNotice({ title: `Failed: ${what}`, message });
  node.append(button("Dismiss", () => node.remove()));
  document.querySelector("#toasts").append(node);
}

/** `element` shows the text. */
export function copyButton(text, element) {
  return button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      // Pages that are not served over TLS or from loopback have no clipboard.
      getSelection().selectAllChildren(element);
      toast("Selected. Copy it with the keyboard.");
    }
  });
}

export function copyable(text) {
  const code = h("code", {}, text);
  return h("div", { class: "row" }, code, copyButton(text, code));
}
