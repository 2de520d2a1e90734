// Follows the task that a tried tool has become, until it ends.

import { get, request, segment } from "../api.js";
import { isSame } from "../json.js";
import { poll } from "../poll.js";
import { h, put } from "../ui/dom.js";
import { badge, errorNotice, outlet } from "../ui/feedback.js";
import { button, card } from "../ui/page.js";
import { redraw } from "../ui/redraw.js";
import { questionsForm } from "./tool-questions.js";
import { recordLink, resultCard } from "./tool-result.js";

const POLL_MS = 500;
const UNFINISHED = { working: "Working", input_required: "Waiting for your answer" };

function endCard({ taskId, status, statusMessage, result, error }, { tenant, source }) {
  if (status === "completed") return resultCard(result, { tenant, source, taskId });
  return card(
    { title: "Result", aside: [source, status === "failed" ? badge("bad", "Failed") : badge("plain", "Cancelled")] },
    h("p", { class: "prose" }, error?.message ?? statusMessage ?? "The task was cancelled."),
    h("p", {}, recordLink(tenant, taskId)),
  );
}

export function taskPanel(created, { path, tenant, source, signal }) {
  const id = segment(created.taskId);
  const ended = new AbortController();
  const progress = h("p", { class: "prose" });
  const questions = outlet();
  const pollErrors = outlet();
  const cancelErrors = outlet();
  let asked;
  let answers = 0;

  async function answer(responses) {
    await request("POST", `${path}/try/${id}`, { input_responses: responses });
    // The tool may ask the same again.
    asked = undefined;
    answers++;
    put(questions);
  }
  function cancel() {
    put(cancelErrors);
    request("DELETE", `${path}/tasks/${id}`).catch((error) => put(cancelErrors, errorNotice(error)));
  }
  function show(task) {
    if (!Object.hasOwn(UNFINISHED, task.status)) {
      ended.abort();
      put(panel, endCard(task, { tenant, source }));
      return;
    }
    redraw(progress, UNFINISHED[task.status], task.statusMessage ? `: ${task.statusMessage}` : "…");
    // Drawing the same questions again would wipe what is being typed.
    if (isSame(task.inputRequests, asked)) return;
    asked = task.inputRequests;
    put(questions, asked && questionsForm(asked, answer));
  }
  async function update() {
    const answersBefore = answers;
    try {
      const { result } = await get(`${path}/try/${id}`, { exact: true });
      put(pollErrors);
      // What was read before an answer arrived still has its questions.
      if (answers === answersBefore) show(result);
    } catch (error) {
      redraw(pollErrors, errorNotice(error));
    }
  }

  const header = { title: "Task", aside: [source, button("Cancel task", cancel, "danger")] };
  const taskId = h("code", { class: "muted" }, created.taskId);
  const panel = h("div", {}, card(header, h("div", {}, progress, taskId), pollErrors, cancelErrors, questions));
  poll(AbortSignal.any([signal, ended.signal]), POLL_MS, update);
  return panel;
}
