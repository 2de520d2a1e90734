import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach } from "node:test";
import { chromium } from "playwright-core";
import { startBerth, TOKEN } from "./berth.js";
import { TIMEOUT_MS, run } from "./system.js";

/** Gives a file's tests one daemon, and each a new tab. A script error or a breach of the policy fails the test. */
export function useConsole() {
  let browser, faults;
  const ui = {
    button: (name) => ui.page.getByRole("button", { name, exact: true }),
    field: (label) => ui.page.getByLabel(label, { exact: true }),
    follow: (name) => ui.page.getByRole("link", { name, exact: true }).click(),
    heading: (name) => ui.page.getByRole("heading", { name, exact: true }).waitFor(),
    row: (hasText) => ui.page.getByRole("row").filter({ hasText }),
    sees: (text) => ui.page.getByText(text).first().waitFor(),
    alert: () => ui.page.getByRole("alert").innerText(),
    inDialog: (name) => ui.page.getByRole("dialog").getByRole("button", { name, exact: true }).click(),

    async open(path = "/", token = TOKEN) {
      await ui.page.goto(`${ui.berth.urls.admin}/#${path}`);
      await ui.field("Admin token or tenant-admin key").fill(token);
      await ui.page.keyboard.press("Enter");
    },

    async screenshot(name) {
      if (process.env.SCREENSHOTS) await ui.page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
    },
  };

  before(async () => {
    ui.berth = await startBerth();
    const executablePath = process.env.CHROMIUM ?? run("sh", ["-c", "command -v chromium"]).trim();
    browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  });
  beforeEach(async () => {
    ui.page = await browser.newPage({ viewport: { width: 1200, height: 720 }, locale: "en-GB" });
    ui.page.setDefaultTimeout(TIMEOUT_MS);
    faults = [];
    ui.page.on("pageerror", (error) => faults.push(error.message));
    ui.page.on("console", (message) => {
      // Chromium also logs each error that the API answers.
      if (message.type() === "error" && !message.location().url.includes("/v1/")) faults.push(message.text());
    });
  });
  afterEach(async () => {
    await ui.page.close();
    assert.deepEqual(faults, []);
  });
  after(() => Promise.all([browser?.close(), ui.berth?.stop()]));
  return ui;
}
