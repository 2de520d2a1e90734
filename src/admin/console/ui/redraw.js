// Updates what is on the screen in place, so that a live page does not get in its reader's way.

import { h } from "./dom.js";

/** Whether a click has begun in `element`, or some of its text is selected. */
export function isInUse(element) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(element, true);
  return isSelected || element.matches(":active");
}

const keyOf = (node) => node.dataset?.key;

function canBecome(old, wanted) {
  // A button keeps its listener, so it cannot stand in for one with other words.
  if (old.nodeName === "BUTTON" && old.textContent !== wanted.textContent) return false;
  return old.nodeName === wanted.nodeName && keyOf(old) === keyOf(wanted);
}

function updateAttributes(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function update(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  if (old instanceof Text) {
    old.data = wanted.data;
  } else {
    updateAttributes(old, wanted);
    updateChildren(old, wanted);
  }
}

function updateChildren(parent, model) {
  const unused = [...parent.childNodes];
  const children = [...model.childNodes].map((wanted) => {
    const index = unused.findIndex((old) => canBecome(old, wanted));
    if (index < 0) return wanted;
    const [old] = unused.splice(index, 1);
    update(old, wanted);
    return old;
  });
  unused.forEach((old) => old.remove());
  children.forEach((child, index) => {
    const occupant = parent.childNodes[index] ?? null;
    if (child !== occupant) parent.insertBefore(child, occupant);
  });
}

/**
 * Like `put`, but it keeps the elements that are there already, with their listeners. One with a `data-key` is
 * followed when it moves. While the reader presses or selects something in `element`, it does nothing and
 * returns `false`.
 */
export function redraw(element, ...content) {
  if (isInUse(element)) return false;
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  updateChildren(element, h("div", {}, content));
  // An element loses the focus when it is moved or removed.
  if (focused && focused !== document.activeElement) {
    const successor = focused.isConnected ? focused : element;
    successor.focus({ preventScroll: true });
  }
  return true;
}

/** A place for `redraw`, which can take the focus from an element that goes. */
export const liveArea = () => h("div", { class: "stack", tabindex: -1 });
