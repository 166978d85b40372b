import { describe, expect, test } from "vitest";
import { approvalTenant } from "../approvals/support.js";
import { startNode } from "../support/chassis.js";
import { lacks } from "../support/scratch.js";
import { consoleInChromium } from "./support.js";

describe.skipIf(lacks("chromium"))("approvals in the console's audit pages", { timeout: 120_000 }, () => {
  const ui = consoleInChromium(() => startNode());

  test("a hold shows who approved it, break glass is a finding, and an approver's exposure has their vote", async () => {
    const tenant = await approvalTenant(ui.node);
    const { approval } = await tenant.approved();
    await tenant.mint({ run: "fire", break_glass: "the site is down" }, tenant.people.pat);
    const [held] = await tenant.events("MintRefused");
    await ui.signIn(tenant.admin);

    await ui.visit(`trace?approval=${approval}&open=${held.position}`);
    await ui.textOf(ui.panel(`Event @${held.position}`)).toMatch(/Asked by\s+kim.*Approved by\s+sid\s*sue/s);
    expect(await ui.page.locator(".events .badge").allTextContents()).toEqual(["hold"]);
    await ui.page.locator(`.decision a[href$="approvals?id=${approval}"]`).waitFor();

    await ui.visit("");
    await ui.textOf(ui.panel("Findings")).toContain("pat broke glass for the run fire");
    await ui.visit("incident?person=sue");
    await ui.textOf(ui.panel("Approved, not received")).toContain("kim asked for the run deploy to start with prod");
  });
});
