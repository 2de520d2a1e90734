import { h } from "../ui/dom.js";
import { badge } from "../ui/feedback.js";
import { pretty } from "../ui/format.js";
import { card } from "../ui/page.js";

const pre = (text) => h("pre", { tabindex: 0 }, text);

function block(content) {
  if (content.type === "text") return pre(content.text);
  if (content.type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(content.mimeType)) {
    return h("img", { src: `data:${content.mimeType};base64,${content.data}`, alt: "The tool's image" });
  }
  return pre(pretty(content));
}

/** Shows a `CallToolResult`. */
export function resultCard(result, milliseconds) {
  const verdict = result.isError ? badge("bad", "Tool error") : badge("good", "Succeeded");
  const blocks = (result.content ?? []).map(block);
  const structured = result.structuredContent !== undefined && pre(pretty(result.structuredContent));
  return card(
    { title: "Result", aside: [h("small", {}, `${Math.round(milliseconds)} ms`), verdict] },
    h("div", { class: "stack result" }, blocks, structured),
    h("details", {}, h("summary", {}, "Whole result"), pre(pretty(result))),
  );
}
