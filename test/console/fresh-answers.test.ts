import { describe, expect, test } from "vitest";
import { ledgerCrew, team } from "../agents/support.js";
import { settled } from "../support/browser.js";
import { startNode } from "../support/chassis.js";
import { mint, principal, setSecret } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { consoleInChromium, patiently } from "./support.js";

describe.skipIf(lacks("chromium"))("the console keeps no stale answer", { timeout: 120_000 }, () => {
  let skipped = 0;
  const ui = consoleInChromium(() => startNode({ clock: () => Date.now() + skipped }));
  const { visit, panel, press, textOf, positions, rows } = ui;
  const outdated = () => ui.page.getByRole("status").filter({ hasText: "more has happened since" });

  test("a grant's tree and trace show its launcher's claim of isolation", async () => {
    const { id } = await mint((await ui.newTenant()).client, { isolated: true });
    for (const page of ["delegation", "trace"]) {
      await visit(`${page}?grant=${id}`);
      await textOf(ui.page.getByRole("main")).toContain("isolated, its launcher says");
    }
  });

  test("an all-clear says when it is outdated, and Show exposure asks again", async () => {
    const tenant = await ui.newTenant();
    const run = await tenant.release({ run: "suspect" });
    await setSecret(tenant.client, "GITHUB_PAT", "the-replacement");
    await visit("incident?run=suspect");
    expect(await panel("Rotation list").innerText()).toContain("Nothing that it received");

    await run.open();
    await outdated().waitFor();
    await press("Show exposure");
    await textOf(panel("Rotation list")).toContain("txco secrets rotate GITHUB_PAT");
    expect(await outdated().count()).toBe(0);

    await tenant.call("delegate/revoke", { id: run.id });
    await press("Update");
    await textOf(panel("Still live")).toContain("None of its run grants is live");
  });

  test("an open page neither fills the ledger with questions nor calls its own question news", async () => {
    const tenant = await ui.newTenant();
    await visit("holdings");
    await tenant.ask("holders", { principal });
    for (const _ of [1, 2]) await ui.page.waitForResponse(/audit\/trace/);
    expect(await outdated().count()).toBe(0);
    const asked = (await tenant.data("AuditQueried")).map(({ question }) => question);
    expect(asked.filter((question) => question === "holdings")).toHaveLength(1);
  });

  test("Apply asks the same question again, on the grid and on a paused trace", async () => {
    const tenant = await ui.newTenant();
    await visit("holdings");
    const mark = ui.page.getByRole("link", { name: `${principal}, GITHUB_PAT: standing grant` });
    await mark.waitFor();
    await tenant.call("grant/revoke", { principal, kind: "secret", name: "GITHUB_PAT" });
    await press("Apply");
    await mark.waitFor({ state: "detached" });

    await visit("trace?paused=1");
    await setSecret(tenant.client, "LATE_ARRIVAL", "a-value");
    await press("Apply");
    await ui.page.getByText("LATE_ARRIVAL").waitFor();
    expect(await ui.page.getByLabel("Live").isChecked()).toBe(false);
  });

  test("a revoked grant stops being live in the list and in its tree", async () => {
    const tenant = await ui.newTenant();
    const { id } = await mint(tenant.client);
    await visit(`delegation?grant=${id}`);
    await tenant.call("delegate/revoke", { id });
    for (const name of ["Tree", "Run grants, newest first"])
      await textOf(panel(name).locator(".badge")).toBe("revoked");
  });

  test("an expiry reaches the tile and the tree", async () => {
    const tenant = await ui.newTenant();
    const { id } = await mint(tenant.client, { ttl: 600 });
    const tree = await ui.newPage(ui.page);
    await visit(`delegation?grant=${id}`, tree);
    await visit("");
    expect(await ui.tile("Live run grants").locator("b").innerText()).toBe("1");
    skipped += 601_000;
    await textOf(ui.tile("Live run grants").locator("b")).toBe("0");
    await expect.poll(() => panel("Tree", tree).locator(".badge").allInnerTexts(), patiently).toEqual(["expired"]);
    await tree.close();
  });

  test("the members follow a despawn", async () => {
    const crew = await ledgerCrew(ui.node);
    const worker = await crew.spawn();
    await ui.signIn(crew.admin);
    await visit("agents");
    const states = async () => (await rows(`Members of ${team}`)).map(([agent, state]) => `${agent} ${state}`);
    await expect.poll(states, patiently).toEqual(["lead active", "worker active"]);
    await worker.complete(await worker.apply(await worker.despawn()));
    await expect.poll(states, patiently).toEqual(["lead active", "worker left"]);
  });

  test("offline, the trace keeps its rows and says so; back online, it catches up by itself", async () => {
    const tenant = await ui.newTenant();
    await visit("trace");
    const before = await positions();
    await ui.page.context().setOffline(true);
    await setSecret(tenant.client, "WHILE_OFFLINE", "a-value");
    const notice = ui.page.getByRole("status").filter({ hasText: "cannot be reached" });
    await notice.waitFor();
    expect(await positions()).toEqual(before);
    await ui.page.context().setOffline(false);
    await ui.page.getByText("WHILE_OFFLINE").waitFor();
    expect([await notice.count(), await ui.page.getByLabel("Live").isChecked()]).toEqual([0, true]);
  });

  test("a filter on a run that has not started says so, and waits for it", async () => {
    const tenant = await ui.newTenant();
    await visit("trace?run=tonight");
    expect(await panel("Events, newest first").innerText()).toMatch(/unknown run tonight.*will appear here/s);
    await tenant.release({ run: "tonight" });
    await ui.page.getByRole("row", { name: /SandboxOpened/ }).waitFor();
    expect(await ui.page.getByText("unknown run").count()).toBe(0);
  });

  test("From and To hold while Live is on", async () => {
    const tenant = await ui.newTenant();
    const inMinutes = (minutes) => new Date(Date.now() + skipped + minutes * 60_000).toISOString();
    await visit(`trace?from=${inMinutes(10)}&to=${inMinutes(20)}`);
    expect(await ui.page.getByLabel("Live").isChecked()).toBe(true);
    const storeAfter = async (minutes, name) => {
      skipped += minutes * 60_000;
      const traced = ui.page.waitForResponse((response) => response.request().postData()?.includes('"to"'));
      await setSecret(tenant.client, name, "a-value");
      await traced;
    };
    await storeAfter(0, "TOO_EARLY");
    await storeAfter(15, "IN_TIME");
    await ui.page.getByText("IN_TIME").waitFor();
    await storeAfter(15, "TOO_LATE");
    await settled(ui.page);
    expect((await panel("Events, newest first").innerText()).match(/TOO_EARLY|IN_TIME|TOO_LATE/g)).toEqual(["IN_TIME"]);
  });
});
