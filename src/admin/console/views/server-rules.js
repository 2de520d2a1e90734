// The field for a server's `rules`.

import { h, put } from "../ui/dom.js";
import { listField } from "../ui/form.js";
import { counted } from "../ui/format.js";
import { lineField, rowsField } from "../ui/rows.js";

const CALLERS = {
  groups: { label: "Groups", noun: "group" },
  subjects: { label: "Users", noun: "user", placeholder: "Subject or e-mail" },
  keys: { label: "Keys", noun: "key", placeholder: "Name or id" },
  scopes: { label: "Scopes", noun: "scope" },
};
const GRANTS = {
  tools: { label: "Tools", placeholder: "Like note_*" },
  prompts: { label: "Prompts" },
  resources: { label: "Resources", placeholder: "Like note://*" },
};

function listsField(lists, rule) {
  const fields = Object.entries(lists).map(([name, { label, placeholder }]) => [
    name,
    listField(label, { value: rule[name], placeholder, compact: true }),
  ]);
  return lineField(Object.fromEntries(fields));
}

/** Empty lists of callers mean everybody, whereas empty lists of grants mean nothing. The headings say so. */
function describeCallers(callers) {
  const named = Object.entries(callers).filter(([, names]) => names.length > 0);
  if (named.length === 0) return "For every caller, unless you name some";
  return `For ${named.map(([list, names]) => counted(names.length, CALLERS[list].noun)).join(" or ")}`;
}

function describeGrants(grants) {
  const isEmpty = Object.values(grants).every((patterns) => patterns.length === 0);
  return isEmpty ? "They may use nothing yet" : "They may use";
}

function ruleField(rule = {}) {
  const callers = listsField(CALLERS, rule);
  const grants = listsField(GRANTS, rule);
  const callersHeading = h("b");
  const grantsHeading = h("b");
  function describe() {
    put(callersHeading, describeCallers(callers.read()));
    put(grantsHeading, describeGrants(grants.read()));
  }
  describe();
  const node = h("div", { class: "rule", oninput: describe }, callersHeading, callers.node, grantsHeading, grants.node);
  return { node, read: () => ({ ...callers.read(), ...grants.read() }) };
}

export function rulesField(rules) {
  return rowsField("Rules", {
    value: rules,
    entryField: ruleField,
    noun: "rule",
    hint: "A caller may use only what some rule grants. One entry to a line. In a grant, * stands for any text.",
    none: "None, so every caller may use everything.",
  });
}
