import { beforeAll, describe, expect, test } from "vitest";
import { teamTenant, withSignIns } from "../audit/team.js";
import { settled } from "../support/browser.js";
import { manualClock, startNode } from "../support/chassis.js";
import { setSecret } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { consoleInChromium, desktop, patiently, phone } from "./support.js";

describe.skipIf(lacks("chromium"))("people in the console", { timeout: 240_000 }, () => {
  const clock = manualClock();
  const ui = consoleInChromium(() => startNode({ clock }));
  const { panel, rows, visit } = ui;

  beforeAll(async () => {
    const team = await teamTenant(ui.node, "default");
    const { people, client } = team;
    const { job } = await withSignIns(ui.node, team, clock);
    await client.call("person/add", { handle: "max", name: "<b>Max" });
    await (await job()).run("api", { allow: ["deploy"] });
    await people.kim.run("api");
    await people.kim.run("web");
    await people.bo.run("api");
    await setSecret(people.bo.client, "DEPLOY_KEY", "bo-typed-this-0123456789", { stack: "api" });
    await team.credential({ role: "auditor", label: "reports" }, people.ana.client);
    await client.call("person/disable", { person: "bo" });
    await team.ask("accept", { kind: "pull_any", name: "SHARED", reason: "laptops need it", until: "30d" });
  }, 120_000);

  test("the People page has each person, group and workload, and leads to a person's rotation list", async () => {
    await visit("people");
    expect((await rows("People")).map((row) => row.slice(0, 6))).toEqual([
      ["ana Ana Ruiz", "", "operator", "anything", "", "0"],
      ["bo disabledBo Chen", "", "", "", "DB_DSNDEPLOY_KEYSHARED", "2"],
      ["kim Kim Lee", "platform", "", "service:api appservice:web app", "DB_DSNSHAREDWEB_KEY", "3"],
      ["lee", "", "", "service:api app, deploy until 2026-03-11 00:00:00", "", "0"],
      ["max <b>Max", "", "", "", "", "0"],
    ]);
    expect(await rows("Groups")).toEqual([
      ["oncall", "anyone whom sso puts in eng-oncall"],
      ["platform", "kim"],
    ]);
    expect((await rows("Workloads"))[0].slice(1, 4)).toEqual([
      "service:api deploy",
      "api/ACCESS.yaml#service:api/1",
      "1",
    ]);

    await panel("People").getByRole("link", { name: "bo", exact: true }).click();
    await panel("Set").waitFor();
    expect((await rows("Rotation list")).map(([secret]) => secret)).toEqual(["DB_DSN", "DEPLOY_KEY", "SHARED"]);
  });

  test("a person and a stack filter the trace and an incident, and an email never gets into the address", async () => {
    const { page } = ui;
    await visit("incident");
    await page.getByLabel("Suspect").selectOption("Person");
    await page.getByLabel("Its name or id").fill("nobody@example.com");
    await page.keyboard.press("Enter");
    await ui.textOf(page.getByRole("alert")).toContain("there is no person with that email");
    await page.getByLabel("Its name or id").fill("kim@example.com");
    await page.getByLabel("In the stack").fill("web");
    await page.keyboard.press("Enter");
    await panel("Rotation list").waitFor();
    expect(new URL(page.url()).search).toBe("?person=kim&stack=web");
    expect((await rows("Rotation list")).map(([secret]) => secret)).toEqual(["WEB_KEY"]);

    await visit("trace?type=SandboxOpened");
    await page.getByLabel("Person").fill("kim@example.com");
    await page.getByLabel("Stack").fill("api");
    await page.keyboard.press("Enter");
    const { items } = await ui.node.client.call("audit/trace", { type: "SandboxOpened", person: "kim", stack: "api" });
    await expect.poll(ui.positions, patiently).toEqual([items[0].position]);
    expect(page.url()).not.toContain("example.com");
    await page.getByRole("link", { name: `@${items[0].position}` }).click();
    await settled(page);
    await ui.textOf(panel(/^Event @/)).toMatch(/Person\s+kim\s+Admitted by\s+api\/ACCESS.yaml#service:api\/3/);
  });

  test("each page that names people shows them, passes axe in light and dark, and fits a phone", async () => {
    const views = {
      people: /Kim Lee/,
      "?finding=pull_any": /After them, 1 accepted.*SHARED may be pulled.*laptops need it/s,
      holdings: /Who could act as them.*the group platform\s+kim.*any admin/s,
      "secret?name=DEPLOY_KEY": /Who could get it.*the github workload.*lee/s,
      "incident?person=ana": /Credentials issued.*auditor\s+reports/s,
    };
    for (const [path, shown] of Object.entries(views)) {
      await visit(path);
      expect(await ui.page.locator("main").innerText()).toMatch(shown);
      expect(await ui.seriousViolations()).toEqual([]);
      await ui.page.emulateMedia({ colorScheme: "dark" });
      await ui.page.setViewportSize(phone);
      expect(await ui.seriousViolations()).toEqual([]);
      expect(await ui.page.evaluate("document.documentElement.scrollWidth"), path).toBe(phone.width);
      await ui.page.emulateMedia({ colorScheme: "light" });
      await ui.page.setViewportSize(desktop);
    }
  });
});
