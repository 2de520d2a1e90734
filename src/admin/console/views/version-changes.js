// What a version changes in a plugin's catalog. An upstream wrote all of it, so any member may have any shape.

import { isObject, isSame } from "../json.js";
import { comparison, spelledOut } from "../ui/comparison.js";
import { h } from "../ui/dom.js";
import { badge } from "../ui/feedback.js";
import { count } from "../ui/format.js";
import { longList } from "../ui/long-list.js";
import { empty, row, stack } from "../ui/page.js";

const TONES = { changed: "warn", added: "good", removed: "bad" };

function outcomeOf({ before, after }) {
  if (before === null) return "added";
  return after === null ? "removed" : "changed";
}

/** A definition's members by name. Instructions are plain text. */
function membersOf(definition) {
  if (definition === null) return new Map();
  return new Map(isObject(definition) ? Object.entries(definition) : [["text", definition]]);
}

function differingMembers(change, labels) {
  const before = membersOf(change.before);
  const after = membersOf(change.after);
  // The description leads, since it is what a model follows. The name is in the heading.
  const names = new Set(["description", ...before.keys(), ...after.keys()]);
  names.delete("name");
  const differing = [...names].filter((name) => !isSame(before.get(name), after.get(name)));
  return differing.map((name) =>
    h("div", {}, h("code", {}, spelledOut(name)), comparison(before.get(name), after.get(name), labels)),
  );
}

const titleOf = ({ kind, name }) => (kind === "instructions" ? kind : `${kind} ${spelledOut(name)}`);

function changeNode(change, labels) {
  const outcome = outcomeOf(change);
  const heading = row(h("h3", { class: "prose" }, titleOf(change)), badge(TONES[outcome], outcome));
  const attributes = { class: "group", role: "group", "aria-label": titleOf(change) };
  return h("div", attributes, heading, differingMembers(change, labels));
}

function summary(changes) {
  const groups = Object.groupBy(changes, outcomeOf);
  const outcomes = Object.keys(TONES).filter((outcome) => outcome in groups);
  return outcomes.map((outcome) => `${count(groups[outcome].length)} ${outcome}`).join(", ");
}

/** `labels` name the active version and the new one. */
export function changesList(changes, labels) {
  if (changes.length === 0) return empty("It offers the same as the active version.");
  const draw = (shown) => stack(shown.map((change) => changeNode(change, labels)));
  const textOf = (change) => `${titleOf(change)} ${outcomeOf(change)}`;
  return [h("b", {}, summary(changes)), longList(changes, { step: 20, label: "Find a change", draw, textOf })];
}
