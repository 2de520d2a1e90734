// An old value beside a new one, with what differs marked.

import { h } from "./dom.js";
import { pretty } from "./format.js";

const CONTEXT_LINES = 3;

/** A model reads these, though a person cannot see them. */
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

/** The text with each invisible character written as its code. */
export function spelledOut(text) {
  const code = (character) => character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text.replace(INVISIBLE, (character) => `[U+${code(character)}]`);
}

/** Splits two lists into the start and the end that they share, and what each has in between. */
function split(before, after) {
  const shortest = Math.min(before.length, after.length);
  let start = 0;
  while (start < shortest && before[start] === after[start]) start++;
  let end = 0;
  while (start + end < shortest && before.at(-1 - end) === after.at(-1 - end)) end++;
  return {
    start: before.slice(0, start),
    removed: before.slice(start, before.length - end),
    added: after.slice(start, after.length - end),
    end: before.slice(before.length - end),
  };
}

/** Text is compared by words, and shown whole. */
const splitText = (before, after) => split(before.split(/(\s+)/), after.split(/(\s+)/));

/** JSON is compared by lines. A schema can be long, so only the lines near the difference are kept. */
function splitJson(before, after) {
  const linesOf = (value) => (value === undefined ? [] : `${pretty(value)}\n`.split(/(?<=\n)/));
  const parts = split(linesOf(before), linesOf(after));
  if (parts.start.length > CONTEXT_LINES) parts.start = ["…\n", ...parts.start.slice(-CONTEXT_LINES)];
  if (parts.end.length > CONTEXT_LINES) parts.end = [...parts.end.slice(0, CONTEXT_LINES), "…"];
  return parts;
}

/** A value that is `undefined` is not set. `labels` head the two sides. */
export function comparison(before, after, labels) {
  const isText = [before, after].every((value) => value === undefined || typeof value === "string");
  const { start, removed, added, end } = isText ? splitText(before ?? "", after ?? "") : splitJson(before, after);
  const textOf = (pieces) => spelledOut(pieces.join(""));

  function side(label, value, mark, pieces) {
    const marked = textOf(pieces);
    const content = [textOf(start), marked !== "" && h(mark, {}, marked), textOf(end)];
    const body = h("p", { class: isText ? "prose" : "prose mono" }, content);
    return h("div", {}, h("small", {}, label), value === undefined ? h("p", { class: "muted" }, "Not set") : body);
  }
  return h(
    "div",
    { class: "comparison" },
    side(labels[0], before, "del", removed),
    side(labels[1], after, "ins", added),
  );
}
