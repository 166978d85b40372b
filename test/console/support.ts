import { join } from "node:path";
import axe from "axe-core";
import { afterEach, beforeAll, expect } from "vitest";
import { auditedTenant } from "../audit/support.js";
import { settled, signInLink, startBrowser } from "../support/browser.js";
import { scratch } from "../support/scratch.js";

export const patiently = { timeout: 30_000 };
export const desktop = { width: 1360, height: 900 };
export const phone = { width: 375, height: 800 };

/** One browser and one node for all the tests of a suite. `node` and `page` are there once the suite has begun. */
export function consoleInChromium(start) {
  /** Script errors, breaches of the policy, and requests to any other origin. */
  const faults = [];
  let browser;
  let signedInTo = "default";

  const ui = {
    node: undefined,
    page: undefined,
    faults,

    /** A tab of a browser that has never signed in, or with `beside`, another tab of that one's browser. */
    async newPage(beside) {
      const context = beside?.context() ?? (await browser.newContext({ viewport: desktop, timezoneId: "Asia/Tokyo" }));
      const opened = await context.newPage();
      opened.on("pageerror", (error) => faults.push(error.message));
      opened.on("console", (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
      opened.on("request", (request) => request.url().includes(ui.node.url) || faults.push(request.url()));
      return opened;
    },

    async signIn(client) {
      await ui.page.goto(await signInLink(ui.node, client));
      await settled(ui.page);
      signedInTo = client.tenant;
    },

    /** A new tenant with the stack `release`, which `visit` then shows. */
    async newTenant(setUp) {
      const tenant = await auditedTenant(ui.node, setUp);
      await ui.signIn(tenant.client);
      return tenant;
    },

    async visit(path, on = ui.page, tenant = signedInTo) {
      await on.goto(`${ui.node.url}/console/${tenant}/${path}`);
      await settled(on);
    },

    panel: (name, on = ui.page) => on.getByRole("region", { name, exact: true }),
    press: (name) => ui.page.getByRole("button", { name, exact: true }).click(),
    tile: (label) => ui.page.locator(".tile").filter({ has: ui.page.getByText(label, { exact: true }) }),
    /** Waits for the text of a part of the page. */
    textOf: (locator) => expect.poll(() => locator.innerText(), patiently),

    /** The cells of a panel's table, by row. */
    rows: (name) =>
      ui
        .panel(name)
        .locator("tbody tr")
        .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent.trim()))),

    /** The positions that the trace lists. */
    async positions() {
      const links = await ui.page.locator(".events tbody td:first-child").allInnerTexts();
      return links.map((text) => Number(text.slice(1)));
    },

    async download(name) {
      const button = ui.page.getByRole("button", { name });
      const [file] = await Promise.all([ui.page.waitForEvent("download"), button.click()]);
      const path = join(scratch(), file.suggestedFilename());
      await file.saveAs(path);
      return path;
    },

    async seriousViolations(on = ui.page) {
      await on.evaluate(axe.source);
      const { violations } = await on.evaluate("axe.run({ resultTypes: ['violations'] })");
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      return serious.map(({ id, nodes }) => `${on.url()} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    },
  };

  beforeAll(async () => {
    [ui.node, browser] = await Promise.all([start(), startBrowser()]);
    ui.page = await ui.newPage();
    await ui.signIn(ui.node.client);
  }, 240_000);

  afterEach(async () => {
    await ui.page.setViewportSize(desktop);
    expect(faults.splice(0)).toEqual([]);
  });
  return ui;
}
