import { request, segment } from "../api.js";
import { poll } from "../poll.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { badge, toast } from "../ui/feedback.js";
import { choiceFilter } from "../ui/filters.js";
import { named, time } from "../ui/format.js";
import { actions, button, card } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";

const TONES = { working: "info", input_required: "warn", completed: "good", failed: "bad", cancelled: "plain" };
const UNFINISHED = ["working", "input_required"];

const inWords = (status) => status.replace("_", " ");
const STATUSES = Object.keys(TONES).map((status) => [status, inWords(status)]);

function status(task) {
  if (task.status === "completed" && task.is_error) return badge("bad", "completed with an error");
  return badge(TONES[task.status], inWords(task.status));
}

export async function tasksTab({ path, may, signal }) {
  function cancel({ id, tool }) {
    ask({
      title: `Cancel this ${tool} task?`,
      text: `${id} runs no further step. What it has done stays done.`,
      submit: "Cancel task",
      kind: "danger",
      async onSubmit() {
        const task = await request("DELETE", `${path}/tasks/${segment(id)}`);
        toast(task.status === "cancelled" ? "Cancelled the task." : `The task had already ${task.status}.`);
        await tasks.reload();
      },
    });
  }
  const cancelButton = (task) =>
    UNFINISHED.includes(task.status) && actions(button("Cancel", () => cancel(task), "danger"));
  const columns = {
    Task: (task) => named(`${task.tool} (v${task.plugin_version})`, task.id),
    Status: status,
    Message: (task) => h("span", { class: "prose" }, task.message),
    Owner: (task) => h("code", {}, task.owner),
    Created: (task) => time(task.created_at),
    Actions: may.manage && cancelButton,
  };
  const tasks = await pagedTable(`${path}/tasks`, columns, "No tasks. A client's long call becomes one.", {
    search: "Id, tool or owner",
    filters: { status: choiceFilter("Status", STATUSES) },
    query: { order: "newest" },
  });
  poll(signal, 2000, tasks.update);
  return card({ title: "Tasks, newest first" }, tasks.node);
}
