import { saveTenant } from "../settings.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { form, group, groupField, textField } from "../ui/form.js";
import { card, empty } from "../ui/page.js";
import { limitGroups } from "./limit-groups.js";
import { signingKeysField } from "./signing-keys.js";

/** "calls per day" finds calls_per_day. */
const plain = (text) => text.toLowerCase().replaceAll("_", " ");

/** A box that hides the `.field`s of `groups` that lack its words, and the groups that are then empty. */
function finder(groups) {
  const nothing = h("div", { hidden: true }, empty("No limit matches."));
  const box = textField("Find a limit", { type: "search", placeholder: "Like memory, or per day", oninput });
  function oninput() {
    const words = plain(box.read()).split(" ");
    for (const node of groups) {
      const fields = [...node.querySelectorAll(".columns > .field")];
      const matches = (text) => words.every((word) => plain(`${node.ariaLabel} ${text}`).includes(word));
      fields.forEach((field) => (field.hidden = !matches(field.textContent)));
      node.hidden = !matches("") && fields.every((field) => field.hidden);
    }
    nothing.hidden = groups.some((node) => !node.hidden);
  }
  return [box.node, nothing];
}

function readOnlyGroup({ title, limits }) {
  const entry = ({ name, meaning, value, quantity }) =>
    h(
      "div",
      { class: "field" },
      h("div", {}, h("code", {}, name), ": ", h("b", {}, quantity.show(value))),
      h("small", {}, meaning),
    );
  return group(title, null, h("div", { class: "columns" }, limits.map(entry)));
}

function editableGroup({ title, limits }, own) {
  const fields = limits.map(({ name, meaning, value, quantity }) => {
    const placeholder = name in own ? "The daemon's default" : `Default: ${quantity.show(value)}`;
    return [name, quantity.field(name, { value: own[name], placeholder, hint: meaning })];
  });
  return groupField(title, Object.fromEntries(fields));
}

export async function limitsTab({ path, item, roles, refresh }) {
  const groups = await limitGroups(item.effective_limits);
  if (!roles.isOperator) {
    const nodes = groups.map(readOnlyGroup);
    return card({ title: "Limits, set by the operator" }, finder(nodes), nodes);
  }
  const limitFields = groups.map((each) => editableGroup(each, item.limits));
  const keysField = signingKeysField(item.signing_keys);
  const nodes = [...limitFields, keysField].map((each) => each.node);
  const fields = { limits: { node: limitFields.map((each) => each.node), read: readLimits }, signing_keys: keysField };
  function readLimits() {
    return Object.assign({}, ...limitFields.map((each) => each.read()));
  }
  async function onSubmit(values) {
    await saveTenant(path, item, values);
    await refresh();
    toast("Saved the limits.");
  }
  const aside = h("small", {}, "An empty field takes the daemon's default.");
  const limitsForm = form({ fields, layout: "columns", submit: "Save", reload: refresh, onSubmit });
  return card({ title: "Limits", aside }, finder(nodes), limitsForm);
}
