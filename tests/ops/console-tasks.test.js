// The embedded console in Chromium: a server's tasks, which are redrawn as they run.

import assert from "node:assert/strict";
import { test } from "node:test";
import { useConsole } from "./support/browser.js";
import { until } from "./support/system.js";

const ui = useConsole({ prepare: () => ui.berth.deploy("busy", "demo") });
const TASKS = "/tenants/busy/servers/tools/tasks";

async function startTask(settings = { steps: 100, interval_ms: 60_000 }) {
  const { result } = await ui.berth.call("busy", "countdown", settings);
  return result.taskId;
}

const cancelButton = (id) => ui.row(id).getByRole("button", { name: "Cancel" });
const selectedText = () => ui.page.evaluate("getSelection().toString()");

/** The second request is not sent until the answer to the first has been dealt with. */
async function untilPolled() {
  const poll = () => ui.page.waitForRequest("**/tasks?*");
  await poll();
  await poll();
}

test("among 65 tasks the running one is first, can be filtered for, and can be cancelled", async () => {
  await ui.open(TASKS);
  await ui.sees("No tasks.");
  for (let count = 0; count < 64; count++) await ui.berth.admin("DELETE", `${TASKS}/${await startTask()}`);
  const id = await startTask();
  await ui.page.locator("tbody tr").first().filter({ hasText: id }).getByText("100 to go").waitFor();
  await ui.fits("tasks");

  await ui.field("Status").selectOption("working");
  await until("one row", async () => (await ui.page.locator("tbody tr").count()) === 1);
  await cancelButton(id).click();
  await ui.inDialog("Cancel task");
  await ui.sees("Nothing matches.");
  assert.equal((await ui.berth.admin("GET", `${TASKS}/${id}`)).status, "cancelled");
  await ui.field("Status").selectOption("Any");
  await ui.field("Search").fill(id);
  await ui.row(id).getByText("cancelled").waitFor();
});

test("a redraw takes neither the focus, nor a selection, nor a click", async () => {
  const id = await startTask({ steps: 1000, interval_ms: 500 });
  await ui.open(TASKS);
  await cancelButton(id).focus();
  await ui.row(await startTask()).waitFor();
  assert.equal(await cancelButton(id).and(ui.page.locator(":focus")).count(), 1);

  // The message changes at each step.
  await ui.row(id).getByText("to go").selectText();
  const selected = await selectedText();
  assert.match(selected, /\d+ to go/);
  await untilPolled();
  assert.equal(await selectedText(), selected);
  await ui.page.evaluate("getSelection().removeAllRanges()");

  // A new row would move the button from under the pointer.
  await cancelButton(id).hover();
  await ui.page.mouse.down();
  const newest = await startTask();
  await untilPolled();
  await ui.page.mouse.up();
  await ui.page.getByRole("dialog").getByText(id).waitFor();
  await ui.inDialog("Cancel task");
  await ui.row(newest).waitFor();
});
