import { segment } from "../api.js";
import { h } from "../ui/dom.js";
import { badge } from "../ui/feedback.js";
import { pretty } from "../ui/format.js";
import { card, link } from "../ui/page.js";

const pre = (text) => h("pre", { tabindex: 0 }, text);

function block(content) {
  if (content.type === "text") return pre(content.text);
  if (content.type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(content.mimeType)) {
    return h("img", { src: `data:${content.mimeType};base64,${content.data}`, alt: "The tool's image" });
  }
  return pre(pretty(content));
}

/** Leads to the record of a failed call, which has its reason and its log lines. */
export function recordLink(tenant, id) {
  return ["The record of this call: ", link(`/tenants/${segment(tenant)}/calls/${segment(id)}`, h("code", {}, id))];
}

/** Shows a `CallToolResult`. `source` says what answered, and `taskId` is the id of a task's record. */
export function resultCard(result, { tenant, source, taskId }) {
  const verdict = result.isError ? badge("bad", "Tool error") : badge("good", "Succeeded");
  const blocks = (result.content ?? []).map(block);
  const structured = result.structuredContent !== undefined && pre(pretty(result.structuredContent));
  const callId = result.isError && (taskId ?? result._meta?.["berth/callId"]);
  return card(
    { title: "Result", aside: [source, verdict] },
    h("div", { class: "stack result" }, blocks, structured),
    callId && h("p", {}, recordLink(tenant, callId)),
    h("details", {}, h("summary", {}, "Whole result"), pre(pretty(result))),
  );
}
