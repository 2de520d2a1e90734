// The form for what a tool asks its user: MCP's `inputRequests`, of which berth lets only elicitations through.

import { h, put } from "../ui/dom.js";
import { form, selectField } from "../ui/form.js";
import { stack } from "../ui/page.js";
import { propertiesField } from "./tool-arguments.js";
import { textOf } from "./tool-schema.js";

const ACTIONS = [
  ["accept", "Accept"],
  ["decline", "Decline"],
  ["cancel", "Dismiss without choosing"],
];

/** A tenant wrote the address, so it is shown whole, and is a link only to the web. */
function visitField(url = "") {
  const address = h("code", {}, url);
  const isWeb = /^https?:\/\//i.test(url);
  const target = isWeb ? h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, address) : address;
  return { node: h("p", {}, "It asks you to visit ", target), read: () => undefined };
}

function questionField({ params = {} }) {
  const isVisit = params.mode === "url";
  const content = isVisit
    ? visitField(textOf(params.url))
    : propertiesField(params.requestedSchema, { fillsDefaults: true });
  const action = selectField("Your answer", ACTIONS);
  const isAccepted = () => action.read() === "accept";
  // A required field that is only hidden would keep the form from being sent.
  const body = h("div", { class: "outlet" }, content.node);
  action.control.addEventListener("change", () => put(body, isAccepted() && content.node));
  return {
    node: stack(h("p", { class: "prose" }, h("b", {}, textOf(params.message))), body, action.node),
    read: () => ({ action: action.read(), content: isAccepted() ? content.read() : undefined }),
  };
}

/** `onSubmit` gets the responses by their requests' keys. A tool may also ask for nothing but to be called again. */
export function questionsForm(requests, onSubmit) {
  const fields = Object.entries(requests ?? {}).map(([key, request]) => [key, questionField(request)]);
  const submit = fields.length > 0 ? "Send the answer" : "Continue";
  return form({ fields: Object.fromEntries(fields), submit, busy: "Sending…", onSubmit });
}
