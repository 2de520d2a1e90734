import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach } from "node:test";
import { chromium } from "playwright-core";
import { startBerth, TOKEN } from "./berth.js";
import { startProvider } from "./provider.js";
import { TIMEOUT_MS, run } from "./system.js";

/** A name for this machine at which Chromium does not take a page for secure. */
export const INSECURE_HOST = "console.test";

const BROWSER_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-proxy-server",
  `--host-resolver-rules=MAP ${INSECURE_HOST} 127.0.0.1`,
];
const [DESKTOP, PHONE] = [
  { width: 1200, height: 720 },
  { width: 375, height: 720 },
];

/**
 * Gives a file's tests one daemon, `withProvider` an issuer too, and each a new tab. `prepare` runs once they are up.
 * `flags` are the daemon's, or a function that returns them, and `pageOptions` are each tab's.
 * A script error or a breach of the content security policy fails the test.
 */
export function useConsole({ withProvider = false, flags = [], pageOptions, prepare } = {}) {
  let browser, faults;
  const ui = {
    button: (name) => ui.page.getByRole("button", { name, exact: true }),
    field: (label) => ui.page.getByLabel(label, { exact: true }),
    follow: (name) => ui.page.getByRole("link", { name, exact: true }).click(),
    navigate: (name) => ui.page.getByRole("navigation", { name: "Main" }).getByRole("link", { name }).click(),
    heading: (name) => ui.page.getByRole("heading", { name, exact: true }).waitFor(),
    row: (hasText) => ui.page.getByRole("row").filter({ hasText }),
    sees: (text) => ui.page.getByText(text).first().waitFor(),
    alert: () => ui.page.getByRole("alert").innerText(),
    inDialog: (name) => ui.page.getByRole("dialog").getByRole("button", { name, exact: true }).click(),
    noDialog: () => ui.page.locator("dialog").waitFor({ state: "detached" }),
    /** An entry of a list in a form, like "rule 2". */
    entry: (name) => ui.page.getByRole("group", { name, exact: true }),

    /** Adds an entry to a list in a form, and fills in `values` by their labels. */
    async add(noun, values) {
      await ui.button(`Add ${noun}`).click();
      const entry = ui.page.getByRole("group", { name: new RegExp(`^${noun} \\d+$`) }).last();
      for (const [label, value] of Object.entries(values)) await entry.getByLabel(label, { exact: true }).fill(value);
    },

    async save(done) {
      await ui.button("Save").click();
      await ui.sees(done);
    },

    /** Goes to another page without signing in again. */
    go: (path) => ui.page.goto(`${ui.berth.urls.admin}/#${path}`),

    async open(path = "/", token = TOKEN) {
      await ui.page.goto(`${ui.berth.urls.admin}/#${path}`);
      await ui.field("Admin token or key").fill(token);
      await ui.page.keyboard.press("Enter");
    },

    async goToIssuer(path = "/") {
      await ui.page.goto(`${ui.berth.urls.admin}/#${path}`);
      await ui.button("Sign in with Staff").click();
      await ui.heading("Staff sign-in");
    },

    async signIn(account, path) {
      await ui.goToIssuer(path);
      await ui.field("Account").fill(account);
      await ui.button("Continue").click();
    },

    async screenshot(name) {
      if (process.env.SCREENSHOTS)
        await ui.page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
    },

    /** Fails if the page, a table or a dialog would have to be scrolled sideways, on a phone or a desktop. */
    async fits(name) {
      const tooWide = (all) => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.localName);
      for (const [suffix, viewport] of Object.entries({ "-phone": PHONE, "": DESKTOP })) {
        await ui.page.setViewportSize(viewport);
        await ui.screenshot(name + suffix);
        assert.deepEqual(
          await ui.page.locator("html, .scroll, .choices, dialog").evaluateAll(tooWide),
          [],
          name + suffix,
        );
      }
    },
  };

  before(async () => {
    if (withProvider) ui.provider = await startProvider();
    const ownFlags = typeof flags === "function" ? await flags() : flags;
    ui.berth = await startBerth([...(ui.provider?.flags() ?? []), ...ownFlags]);
    await ui.provider?.allowRedirect(`${ui.berth.urls.admin}/`);
    await prepare?.();
    const executablePath = process.env.CHROMIUM ?? run("sh", ["-c", "command -v chromium"]).trim();
    browser = await chromium.launch({ executablePath, args: BROWSER_FLAGS });
  });
  beforeEach(async () => {
    ui.page = await browser.newPage({ viewport: DESKTOP, locale: "en-GB", ...pageOptions });
    ui.page.setDefaultTimeout(TIMEOUT_MS);
    faults = [];
    ui.page.on("pageerror", (error) => faults.push(error.message));
    ui.page.on("console", (message) => {
      // Chromium also logs each error that the API answers.
      if (message.type() === "error" && !/\/v1\/|\/login$/.test(message.location().url)) faults.push(message.text());
    });
  });
  afterEach(async () => {
    await ui.page.close();
    assert.deepEqual(faults, []);
  });
  after(() => Promise.all([browser?.close(), ui.berth?.stop(), ui.provider?.stop()]));
  return ui;
}
