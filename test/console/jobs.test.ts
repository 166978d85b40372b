import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ledgerCrew, team } from "../agents/support.js";
import { auditedTenant } from "../audit/support.js";
import { settled, signInLink } from "../support/browser.js";
import { manualClock, startNode } from "../support/chassis.js";
import { mint, principal, setSecret } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { consoleInChromium, desktop, patiently, phone } from "./support.js";

describe.skipIf(lacks("chromium"))("common jobs in the console", { timeout: 120_000 }, () => {
  const clock = manualClock("2026-03-02T10:00:00.250Z");
  const ui = consoleInChromium(() => startNode({ clock }));
  const { visit, panel, press, rows, positions, textOf } = ui;

  function expectOnScreen(locator) {
    const onScreen = async () => {
      const { y, height } = await locator.boundingBox();
      return y > -1 && y + Math.min(height, 40) <= ui.page.viewportSize().height + 1;
    };
    return expect.poll(onScreen, patiently).toBe(true);
  }

  async function expectRetraced(shown, forward, back) {
    const pages = [];
    for (const _ of [1, 2]) {
      pages.push(await shown());
      await press(forward);
      await expect.poll(shown, patiently).not.toEqual(pages.at(-1));
    }
    for (const earlier of pages.reverse()) {
      await press(back);
      await expect.poll(shown, patiently).toEqual(earlier);
    }
  }

  test("the rid of a refusal, pasted into any field, leads to the rule's reason", async () => {
    const rule = 'EMIT @grant.res.allow = false, @grant.res.reason = &concat("freeze ", "until Monday")';
    const tenant = await ui.newTenant({ stacks: { _grant: { "100/freeze.txcl": rule } } });
    const { rid } = (await tenant.release()).opened;
    for (const [path, field] of [
      ["trace", "Request id"],
      ["trace", "Run"],
      ["incident", "Its name or id"],
    ]) {
      await visit(path);
      await ui.page.getByLabel(field, { exact: true }).fill(`txco: github: refused (${rid}).`);
      await ui.page.keyboard.press("Enter");
      await ui.page.waitForURL(`**/trace?rid=${rid}`);
    }
    await ui.page.getByRole("row", { name: /SandboxRefused/ }).click();
    await textOf(panel(/^Event @/)).toContain("Its reason: freeze until Monday");
  });

  test("a time that is copied from the page into As of takes in its event", async () => {
    const tenant = await ui.newTenant();
    clock.advance(60_000);
    await tenant.call("grant/revoke", { principal, kind: "secret", name: "GITHUB_PAT" });
    const [{ position }] = await tenant.events("StandingGrantRevoked");
    clock.advance(60_000);
    await visit("trace?type=StandingGrantRevoked");
    const copied = await ui.page.locator("time").innerText();
    await visit("holdings");
    await ui.page.getByLabel("As of (UTC)").fill(copied);
    await press("Apply");
    await textOf(ui.page.locator(".time-control p")).toBe(`${copied} UTC after event @${position}`);
  });

  describe("with many run grants", () => {
    let last;
    const shownRuns = async () => (await rows("Run grants, newest first")).map(([run]) => run);

    test("Newer retraces the pages that Older went through, in the trace and the run grants", async () => {
      const { client } = await ui.newTenant();
      const parent = await mint(client, { budget: 200, ttl: 3000 });
      for (let left = 110; left > 0; left--) last = await mint(client, { parent: parent.id, budget: 1, ttl: 2000 });
      for (const [path, shown] of [
        ["trace?type=RunGrantNarrowed", positions],
        ["delegation", shownRuns],
      ]) {
        await visit(path);
        await expectRetraced(shown, "Older", "Newer");
      }
    });

    test("an opened row is on screen with its panel, even when newer rows have pushed it off the page", async () => {
      await visit("trace");
      const [lowest] = (await positions()).slice(-1);
      await ui.page.getByRole("link", { name: `@${lowest}`, exact: true }).click();
      await expectOnScreen(ui.page.locator("tr[aria-current=true]"));
      await expectOnScreen(panel(`Event @${lowest}`));
      await visit(`trace?open=${lowest - 40}`);
      await expectOnScreen(ui.page.locator("tr[aria-current=true]"));
      await expectOnScreen(panel(`Event @${lowest - 40}`));
    });

    test.each([desktop, phone])("an opened grant is on screen at $width pixels", async (size) => {
      await ui.page.setViewportSize(size);
      await visit(`delegation?grant=${last.id}`);
      await expectOnScreen(ui.page.locator(".node[aria-current=true]"));
    });
  });

  test("Previous retraces the pages of findings", async () => {
    await ui.newTenant({
      secrets: Object.fromEntries(Array.from({ length: 32 }, (_, at) => [`ANY_${at}`, `value-${at}`])),
    });
    await visit("");
    await expectRetraced(() => rows("Findings"), "Next", "Previous");
  });

  test("an opened member is on screen, with who sent each control and what needs recovery", async () => {
    const crew = await ledgerCrew(ui.node);
    for (let number = 10; number < 45; number++) await crew.join(`member-${number}`);
    const [worker, gone] = [await crew.spawn("a worker"), await crew.spawn("gone")];
    await gone.complete(await gone.apply(await gone.despawn()));
    await worker.despawn({ from: await crew.join("mallory") });
    const { authorization } = await worker.apply(await worker.despawn());
    await worker.watcher.call("watcher/report", { outcome: "survived", authorization });
    await ui.signIn(crew.admin);
    await visit("agents?agent=lead");
    await ui.page.getByRole("link", { name: "a worker" }).click();
    await expectOnScreen(panel("Controls for a worker"));
    expect((await rows("Controls for a worker")).map(([, , sender, states]) => `${sender} ${states}`)).toEqual([
      expect.stringMatching(/^lead \(sea_.*failed/),
      expect.stringMatching(/^mallory \(sea_.*rejected not controller/),
    ]);
    expect(await panel("Generations of a worker").innerText()).toContain(`txco agent recover ${team} 'a worker'`);
    const colourOf = (word) =>
      panel(`Members of ${team}`)
        .getByText(word, { exact: true })
        .evaluate((badge) => getComputedStyle(badge).color);
    expect(await colourOf("needs recovery")).not.toBe(await colourOf("left"));
    await panel("Controls for a worker").getByRole("link").last().click();
    await textOf(panel(/^Event @/)).toContain('It was sent by "mallory"');
  });

  test.each([3, 14])("%i long names that differ at the end are whole in the grid's columns", async (count) => {
    const names = Array.from({ length: count }, (_, at) => `PAYMENTS_PRODUCTION_EUROPE_WEST_DATABASE_PASSWORD_${at}`);
    await ui.newTenant({ secrets: Object.fromEntries(names.map((name) => [name, `value-of-${name}`])) });
    for (const size of [desktop, phone]) {
      await ui.page.setViewportSize(size);
      await visit("holdings");
      const clipped = await ui.page
        .locator(".grid thead a")
        .evaluateAll((all) =>
          all.map((name) => Math.max(name.scrollHeight - name.clientHeight, name.scrollWidth - name.clientWidth) > 1),
        );
      expect(clipped).toEqual(names.map(() => false));
    }
  });

  test("a sign-in link leads back to the page that was shared, in its own tab and in the first", async () => {
    const tenant = await auditedTenant(ui.node);
    const shared = `${ui.node.url}/console/${tenant.name}/secret?name=GITHUB_PAT&from=7d`;
    const first = await ui.newPage();
    await first.goto(shared);
    await first.getByText(`txco console --tenant ${tenant.name}`).waitFor();
    // A tab keeps its page, and listens for the others, only after it has painted.
    const keptPage = () => first.evaluate((item) => localStorage.getItem(item), `wanted ${tenant.name}`);
    await expect.poll(keptPage, patiently).not.toBeNull();
    const second = await ui.newPage(first);
    await second.goto(await signInLink(ui.node, tenant.client));
    for (const tab of [first, second]) {
      await panel("Timeline", tab).waitFor();
      expect(tab.url()).toBe(shared);
    }

    await second.goto(await signInLink(ui.node, tenant.client));
    await second.getByRole("heading", { name: "Overview" }).waitFor();
    await first.context().close();
  });

  test("txco console makes a link to a shared page, on the chassis's own address", async () => {
    const tenant = await auditedTenant(ui.node);
    const view = `/console/${tenant.name}/secret?name=GITHUB_PAT`;
    const { stdout } = await tenant.cli(["console", `http://127.0.0.1:1${view}`]);
    expect(stdout.split("#")[0]).toBe(ui.node.url + view);
    await ui.page.goto(stdout);
    await settled(ui.page);
    expect([ui.page.url(), await panel("Timeline").count()]).toEqual([ui.node.url + view, 1]);
    expect((await ui.node.cli(["console", view])).stderr).toContain(`add: --tenant ${tenant.name}`);
    expect((await ui.node.cli(["console", "incident"])).stderr).toContain("give the address of a console page");
  });

  test("the incident report has its times in full, and verify takes both downloads as they are", async () => {
    const tenant = await ui.newTenant();
    await tenant.release({ run: "suspect" });
    await setSecret(tenant.client, "UNRELATED", "a-value");
    await visit("incident?run=suspect&from=7d");
    const report = await ui.download("signed report");
    const text = readFileSync(report, "utf8");
    expect(text).toContain(`run suspect, from ${new Date(clock() - 7 * 86_400_000).toISOString()} onwards`);
    expect(text).not.toMatch(/from 7d/);
    const { key } = await tenant.client.call("ledger/key", {});
    for (const [checked, file] of Object.entries({ incident: report, report: await ui.download("signed review") })) {
      expect(await ui.node.json(["ledger", "verify", file, "--key", key])).toMatchObject({ ok: true, checked });
    }
  });
});
