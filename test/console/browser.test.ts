import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { settled, signInLink } from "../support/browser.js";
import { startNode } from "../support/chassis.js";
import { generateHistory } from "../support/history.js";
import { githubSandbox, mintToken, principal, setSecret, stack } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { consoleInChromium, patiently } from "./support.js";

const markup = `<img src=x onerror="document.title='run'"><b>bold`;

describe.skipIf(lacks("chromium"))("the console in Chromium", { timeout: 240_000 }, () => {
  const ui = consoleInChromium(async () => startNode({ data: await generateHistory() }));
  const { newPage, panel, download, seriousViolations, faults } = ui;
  const visit = (path, on = page, tenant = "default") => ui.visit(path, on, tenant);
  let node;
  let page;
  beforeAll(() => {
    ({ node, page } = ui);
  });

  async function newTenant(name) {
    await node.client.call("tenant/create", { name });
    const client = node.clientFor({ tenant: name });
    await ui.signIn(client);
    return client;
  }

  test("a link signs in, and leaves neither its code nor a cookie that a script can read", async () => {
    expect(page.url()).toBe(`${node.url}/console/default/`);
    expect(await panel("Live run grants").innerText()).toMatch(/pr-4251\s+service:preview\s+3 of 4 left\s+\d+ min/);
    expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
    expect(await page.evaluate("document.cookie")).toBe("");
  });

  test("a responder follows a refusal to the rotation list, and keeps the proof", async () => {
    await page.getByText("Refusals", { exact: true }).locator("..").getByRole("link").click();
    await page
      .getByRole("row", { name: /SandboxRefused.*pr-4217\/postinstall.* was refused cloud/ })
      .first()
      .click();
    const detail = panel(/^Event @/);
    await detail.getByRole("heading", { name: "Request for AWS_DEPLOY_KEY" }).waitFor();
    expect(await detail.innerText()).toMatch(/pass\s+standing.*fail\s+pull.*Proposal\s+refuse.*Verdict\s+refuse/s);
    expect(await detail.locator("figure pre").innerText()).toContain("# Nothing is rolled out at night.");
    expect(await seriousViolations()).toEqual([]);
    expect(await node.cli(["ledger", "verify", await download("Download receipt")])).toMatchObject({ code: 0 });

    await detail.getByRole("link", { name: "Investigate this run" }).click();
    const rotation = panel("Rotation list").locator("tbody tr");
    await rotation.waitFor();
    expect(await rotation.allInnerTexts()).toEqual(["NPM_TOKEN\tv2\ttxco secrets rotate NPM_TOKEN"]);
    expect(page.url()).toBe(`${node.url}/console/default/incident?run=pr-4217/postinstall`);
    expect(readFileSync(await download("signed report"), "utf8")).toMatch(
      /Must be rotated<\/h2>\n<table>.*\n.*NPM_TOKEN/,
    );
    expect(await node.cli(["ledger", "verify", await download("signed review")])).toMatchObject({ code: 0 });
  });

  test("each page shows the history, passes axe in light and dark, and fits a phone", async () => {
    const [{ grant }] = (await node.client.call("audit/runs", { run: "pr-4217/postinstall" })).items;
    const views = {
      "": /Releases\s+\d+.*Last verified\s+Never.*token after end/s,
      "trace?run=pr-4217": /was handed NPM_TOKEN v2/,
      holdings: /service:preview/,
      "secret?name=NPM_TOKEN": /OPS-188 publish preview packages/,
      [`delegation?grant=${grant}&run=pr-4217`]: /1 spent, 3 carved, 2 of 6 left.*closed with pr-4217/s,
      "incident?principal=service:preview&from=30d": /SENTRY_TOKEN.*Still live.*pr-4251/s,
      agents: /rejected stale generation.*pending.*claimed.*applying.*completed/s,
    };
    for (const [path, shown] of Object.entries(views)) {
      await visit(path);
      expect(await page.locator("main").innerText()).toMatch(shown);
      expect(await seriousViolations()).toEqual([]);
      await page.emulateMedia({ colorScheme: "dark" });
      await page.setViewportSize({ width: 375, height: 800 });
      expect(await seriousViolations()).toEqual([]);
      expect(await page.evaluate("document.documentElement.scrollWidth"), path).toBe(375);
      await page.emulateMedia({ colorScheme: "light" });
      await page.setViewportSize({ width: 1360, height: 900 });
    }
  });

  test("a bar of the chart opens its stretch of the trace, by keyboard and by mouse", async () => {
    const chart = page.getByRole("slider", { name: /over time/ });
    const pointedBar = () => chart.getAttribute("aria-valuenow").then(Number);
    const tracedFrom = () => new URL(page.url()).searchParams.get("from");
    const period = { from: new Date(Date.now() - 30 * 86_400_000).toISOString(), to: new Date().toISOString() };
    const { buckets, releases } = await node.client.call("audit/activity", period);
    const startOf = (bar) => new Date(Date.parse(buckets.from) + bar * buckets.seconds * 1000).toISOString();

    await visit(`?${new URLSearchParams(period)}`);
    for (const key of ["Home", "ArrowLeft", "ArrowRight", "ArrowRight"]) await chart.press(key);
    await expect.poll(pointedBar, patiently).toBe(2);
    expect(await chart.getAttribute("aria-valuetext")).toContain(`UTC: ${releases[2]} release`);
    await chart.press("Enter");
    await expect.poll(tracedFrom, patiently).toBe(startOf(2));

    await visit(`?${new URLSearchParams(period)}`);
    await chart.hover();
    await expect.poll(pointedBar, patiently).toBeLessThan(buckets.count - 1);
    const hovered = await pointedBar();
    await chart.click();
    await expect.poll(tracedFrom, patiently).toBe(startOf(hovered));
  });

  test("the time control moves through history by keyboard, and its URL brings the moment back", async () => {
    const previewHoldsNpm = page.getByRole("link", { name: "service:preview, NPM_TOKEN" });
    await visit("holdings");
    expect(await previewHoldsNpm.getAttribute("title")).toContain("standing grant, was handed it, 1 live run grant");
    await page.getByRole("button", { name: "Previous change" }).press("Enter");
    await expect.poll(() => previewHoldsNpm.getAttribute("title"), patiently).toContain("never handed it");
    await page.getByRole("slider").press("PageDown");
    await previewHoldsNpm.waitFor({ state: "detached" });
    const at = new URL(page.url()).searchParams.get("at");
    await page.reload();
    await settled(page);
    expect(await page.locator(".time-control b").innerText()).toBe(at.replace("T", " ").replace("Z", " UTC"));
    expect(await previewHoldsNpm.count()).toBe(0);
  });

  test("the trace is filtered and paged with no gap, and a row opens and closes by keyboard", async () => {
    const shown = async () =>
      (await page.locator("tbody td:first-child").allInnerTexts()).map((text) => Number(text.slice(1)));
    const { items } = await node.client.call("audit/trace", { secret: "BACKUP_KEY", last: 100 });
    const expected = items.map(({ position }) => position).reverse();
    await visit("trace");
    await page.getByLabel("Secret").fill(" BACKUP_KEY ");
    await page.getByLabel("From (UTC)").fill("2020-01-01 10:00:00");
    await page.keyboard.press("Enter");
    await expect.poll(shown, patiently).toEqual(expected.slice(0, 50));
    await page.getByRole("button", { name: "Older" }).click();
    await expect.poll(shown, patiently).toEqual(expected.slice(50));
    expect((await page.locator("tbody tr").first().boundingBox()).y).toBeGreaterThan(0);

    const focused = () => page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent");
    await page.getByRole("link", { name: `@${expected[51]}` }).press("Enter");
    await expect.poll(focused, patiently).toBe(`Event @${expected[51]}`);
    await page.keyboard.press("Escape");
    await expect.poll(focused, patiently).toBe(`@${expected[51]}`);
  });

  test("a misspelt name is an error, not a clean record, and an outage can be retried", async () => {
    await visit("incident?run=pr-4127x");
    expect(await page.getByRole("alert").innerText()).toContain("unknown run pr-4127x");
    await visit("trace?open=999999");
    await page.getByRole("alert").getByText("there is no event @999999").waitFor();
    await page.route("**/ops/audit/exposure", (route) => route.abort(), { times: 1 });
    await visit("incident?run=pr-4217");
    expect(await page.getByRole("alert").innerText()).toContain("the chassis cannot be reached");
    await page.getByRole("button", { name: "Try again" }).click();
    await panel("Rotation list").waitFor();
  });

  test("a new tenant's pages say that they are empty, and its trace is live", async () => {
    const client = await newTenant("empty");
    for (const path of ["", "holdings", "delegation", "incident", "agents"]) {
      await visit(path, page, "empty");
      expect(await page.locator(".empty").count(), path).toBeGreaterThan(0);
      expect(await page.getByRole("alert").count(), path).toBe(0);
    }
    await visit("trace", page, "empty");
    await setSecret(client, "LATE_ARRIVAL", "a-value");
    await page.getByText("LATE_ARRIVAL").waitFor();
  });

  test("markup in a reason, a rule, a team's name or a URL stays text", async () => {
    const client = await newTenant("markup");
    const rule = `# ${markup}\nWHEN @grant.name == "GITHUB_PAT"\n  EMIT @grant.res.allow = false, @grant.res.reason = "<b>no"\n`;
    const stacks = { [stack]: { "SANDBOXES/github.yaml": githubSandbox }, _grant: { "100/rule.txcl": rule } };
    await client.call("stack/apply", { stacks });
    await setSecret(client, "GITHUB_PAT", "a-value", { pull: "any" });
    await client.call("principal/create", { principal }, { stack });
    await client.call(
      "grant/put",
      { principal, kind: "secret", name: "GITHUB_PAT", reason: `${markup}\u202e` },
      { stack },
    );
    const { grant, token } = await mintToken(client);
    await expect(client.open(token, ["github"])).rejects.toThrow("refused");
    await client.call("delegate/close", { id: grant.id, reason: markup }, { stack });
    await client.call("agent/join", { team: markup, agent: markup, type: "<b>", project: "/srv" });
    const [refusal] = (await client.call("audit/trace", { type: "SandboxRefused" })).items;

    const views = {
      [`trace?open=${refusal.position}`]: `# ${markup}`,
      "secret?name=GITHUB_PAT": `${markup}\\u202e`,
      [`delegation?grant=${grant.id}`]: JSON.stringify(markup),
      agents: `Controls for ${markup}`,
      [`secret?name=${encodeURIComponent(markup)}`]: markup,
    };
    for (const [path, text] of Object.entries(views)) {
      await visit(path, page, "markup");
      expect(await page.locator("main").innerText()).toContain(text);
      expect(await page.locator("main img").count()).toBe(0);
    }
  });

  test("the browser itself blocks a script that gets into the page", async () => {
    await visit("agents");
    await expect(page.addScriptTag({ content: "window.ran = true" })).rejects.toThrow();
    expect(await page.evaluate("window.ran")).toBeUndefined();
    await page.goto("about:blank");
    faults.length = 0;
  });

  test("a visitor sees no data until an auditor of this tenant signs in, nor after that credential ends", async () => {
    await node.client.call("tenant/create", { name: "other" });
    const outsider = await node.clientFor({ tenant: "other" }).call("token/create", { role: "auditor" });
    const auditor = await node.client.call("token/create", { role: "auditor" });
    const visitor = await newPage();
    const signIn = async (token) => {
      await visitor.getByLabel("Credential").fill(token);
      await visitor.keyboard.press("Enter");
    };
    await visitor.goto(await signInLink(node, node.clientFor({ tenant: "other", token: outsider.token })));
    await settled(visitor);
    await visit("incident?run=pr-4217", visitor);
    await signIn(outsider.token);
    expect(await visitor.getByRole("alert").innerText()).toContain("unknown to this tenant");
    expect(await visitor.content()).not.toContain("NPM_TOKEN");
    expect(await seriousViolations(visitor)).toEqual([]);

    await signIn(auditor.token);
    expect(await panel("Rotation list", visitor).innerText()).toContain("NPM_TOKEN");
    await node.client.call("token/revoke", { id: auditor.id });
    expect(await visitor.getByRole("alert").innerText()).toContain("your session has ended");
    expect(await visitor.content()).not.toContain("NPM_TOKEN");
  });
});
