// The form that calls a tool, and what comes of a call: a result, questions or a task.

import { request } from "../api.js";
import { KEEPS_DIGITS } from "../json.js";
import { h, put } from "../ui/dom.js";
import { notice } from "../ui/feedback.js";
import { form } from "../ui/form.js";
import { card } from "../ui/page.js";
import { argumentsField } from "./tool-arguments.js";
import { questionsForm } from "./tool-questions.js";
import { recordLink, resultCard } from "./tool-result.js";
import { taskPanel } from "./tool-task.js";

async function post({ path, tenant }, body) {
  try {
    return await request("POST", `${path}/try`, body, { exact: true });
  } catch (error) {
    if (error.callId) Object.assign(error, { title: "The call failed", advice: recordLink(tenant, error.callId) });
    throw error;
  }
}

/** Sends one round of `call`, and puts what comes of it into `context.outcome`. */
async function sendRound(context, call) {
  const started = performance.now();
  const { plugin, version, result } = await post(context, call);
  if (context.signal.aborted) return;
  const release = plugin === null ? "Mounted from another server" : `${plugin} v${version}`;
  const source = h("small", {}, release);
  const answer = (responses) =>
    sendRound(context, { ...call, input_responses: responses, request_state: result.requestState });

  if (result.resultType === "input_required") {
    put(context.outcome, card({ title: "The tool asks", aside: source }, questionsForm(result.inputRequests, answer)));
    context.outcome.querySelector("input, textarea, select, button").focus();
  } else if (result.resultType === "task") {
    put(context.outcome, taskPanel(result, { ...context, source }));
  } else {
    put(source, `${release}, ${Math.round(performance.now() - started)} ms`);
    put(context.outcome, resultCard(result, { ...context, source }));
  }
  context.outcome.scrollIntoView({ block: "nearest" });
}

/** Returns the `form`, and the place for each call's `outcome`. `signal` aborts when they leave the screen. */
export function toolCall(tool, { path, tenant, track, signal }) {
  const outcome = h("div", { "aria-live": "polite" });
  let current = new AbortController();
  function onSubmit(values) {
    current.abort();
    current = new AbortController();
    put(outcome);
    const context = { path, tenant, outcome, signal: AbortSignal.any([signal, current.signal]) };
    return sendRound(context, { name: tool.name, arguments: values.arguments, track });
  }
  const callForm = form({
    fields: { arguments: argumentsField(tool.inputSchema) },
    submit: "Call",
    busy: "Calling…",
    aside: h("small", {}, "A real call: past the server's rules, but through its filters and limits."),
    onSubmit,
  });
  const warning = !KEEPS_DIGITS && notice("warn", "This browser rounds numbers of more than 15 digits.");
  return { form: [warning, callForm], outcome };
}
