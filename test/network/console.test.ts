import { describe, expect, test } from "vitest";
import { consoleInChromium } from "../console/support.js";
import { startNode } from "../support/chassis.js";
import { startPlainOrigin } from "../support/origin.js";
import { principal } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { keyed, networkTenant } from "./support.js";

describe.skipIf(lacks("chromium"))("the console", { timeout: 120_000 }, () => {
  const ui = consoleInChromium(startNode);

  test("shows a use as a use, and never as a release", async () => {
    const { origin } = await startPlainOrigin((_request, response) => response.end());
    const tenant = await networkTenant(ui.node, { api: { [origin]: keyed({}) } });
    const { send } = await tenant.work({ run: "agent" });
    for (const line of ["GET /a", "GET /b"]) await send(line);
    await ui.signIn(tenant.client);
    await ui.textOf(ui.tile("Capability calls")).toContain("2 requests through the network");

    await ui.visit("incident?run=agent");
    expect((await ui.rows("Used, not received"))[0].slice(0, 5)).toEqual(["API_KEY", "v1", origin, principal, "2"]);
    await ui
      .textOf(ui.panel("Rotation list"))
      .toMatch(/may have made other credentials[\s\S]*Nothing that it received/);
    expect(await ui.seriousViolations()).toEqual([]);

    await ui.visit("holdings?name=API");
    const meaning = await ui.page.locator(".grid td a").getAttribute("title");
    expect(meaning).toContain("standing grant for use only, never handed it, used it through the network");
  });
});
