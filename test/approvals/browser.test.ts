import { readFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { Webhook } from "standardwebhooks";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { desktop, phone } from "../console/support.js";
import { eventually, newKey, startReceiver } from "../feeds/support.js";
import { settled, signInLink, startBrowser } from "../support/browser.js";
import { startNode } from "../support/chassis.js";
import { startGitHubStandIn } from "../support/github-tokens.js";
import { githubJob, startIssuer } from "../support/issuer.js";
import { logInAs, startProvider } from "../support/oidc-provider.js";
import { start, txco, txcoBin } from "../support/processes.js";
import { setSecret } from "../support/release.js";
import { lacks, scratch } from "../support/scratch.js";
import { keyOf, ownWitness } from "../witnesses/support.js";
import { approvalTenant, deployKey } from "./support.js";

describe.skipIf(lacks("chromium"))("approving in the console, after a sign-in at a real provider", () => {
  let node;
  let browser;
  let team;
  let receiver;
  let witness;
  let job;
  let home;
  const hookKey = newKey();

  // GitHub's issuer and the webhook's receiver are stand-ins.
  beforeAll(async () => {
    [node, browser, receiver] = await Promise.all([startNode(), startBrowser(), startReceiver()]);
    const github = await startIssuer();
    const ci = { url: github.url, audience: node.url, person_claim: "actor_id" };
    const actors = [
      { workload: { issuer: "github", claims: { repository_id: githubJob.repository_id } }, node_class: "reviewed" },
    ];
    team = await approvalTenant(node, { tenant: { issuers: { github: ci } }, actors });
    home = `${node.url}/console/${team.name}/`;
    const provider = await startProvider({ consoles: [`${home}callback`] });
    witness = await ownWitness([await keyOf(team.admin)]);
    await setSecret(team.admin, "HOOK_KEY", hookKey);
    await team.apply({
      policy: { personal_credentials: false },
      tenant: {
        issuers: { github: ci, sso: parse(provider.issuer) },
        feeds: { hook: { url: receiver.url, format: "webhook", signing_key: "secret:HOOK_KEY" } },
        witnesses: [{ url: witness.url, key: witness.key }],
      },
    });
    await team.admin.call("person/link", { person: "sam", issuer: "github", value: githubJob.actor_id });
    job = { ...(await startGitHubStandIn(github)).env, TXCO_URL: node.url, TXCO_TENANT: team.name };
  });

  async function openAs(person, address, viewport) {
    const page = await (await browser.newContext({ viewport })).newPage();
    await page.goto(address);
    await page.getByRole("button", { name: "Sign in with sso" }).click();
    await logInAs(page, person);
    await page.waitForURL(address);
    await settled(page);
    return page;
  }

  const button = (page, name) => page.getByRole("button", { name, exact: true });

  /** Sends a vote as the page would, whatever buttons it shows, and answers the status. */
  const forceVote = (page, id) =>
    page.evaluate(
      async ([tenant, id]) => {
        const headers = { "txco-console-key": localStorage.getItem(`key ${tenant}`) };
        const request = { method: "POST", headers, body: JSON.stringify({ id }) };
        return (await fetch(`/console/${tenant}/ops/approval/approve`, request)).status;
      },
      [team.name, id],
    );

  test("a CI job deploys once, after two people other than its starter approve, and an outsider verifies who", async () => {
    const folder = scratch();
    const reason = '<img src=x onerror="alert(1)"> hotfix\u202e';
    const deploy = ["--sandbox", "prod", "--", "sh", "-c", 'echo "$KEY" >> deployed'];
    const running = start(txcoBin, ["run", "--wait", "5m", "--reason", reason, ...deploy], { env: job, cwd: folder });

    const id = await eventually(() => {
      const events = receiver.posts.flatMap(({ body, headers }) => new Webhook(hookKey).verify(body, headers).events);
      return events.find(({ type }) => type === "ApprovalRequested").data.approval;
    });
    const link = `${home}approvals?id=${id}`;
    await running.prints(new RegExp(link.replaceAll(/[.?]/g, "\\$&")));

    const starter = await openAs("sam", link, desktop);
    expect(await starter.getByRole("status").innerText()).toContain("You cannot vote");
    expect(await button(starter, "Approve").count()).toBe(0);
    expect(await forceVote(starter, id)).toBe(403);

    const onPhone = await openAs("sue", link, phone);
    const shown = await onPhone.getByRole("region", { name: "The request" }).innerText();
    expect(shown).toContain("KEY=secret:DEPLOY_KEY");
    expect(shown).toContain(String.raw`own claim, unchecked) "<img src=x onerror=\"alert(1)\"> hotfix\u202e"`);
    expect(await onPhone.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(phone.width);
    await onPhone.evaluate(axe.source);
    const { violations } = await onPhone.evaluate("axe.run({ resultTypes: ['violations'] })");
    expect(violations.filter(({ impact }) => ["serious", "critical"].includes(impact))).toEqual([]);
    await button(onPhone, "Approve").click();
    await onPhone.getByText("You approved this.").waitFor();
    expect(await team.events("RunGrantMinted")).toEqual([]);

    const second = await openAs("sid", `${home}approvals`, desktop);
    await second.getByRole("region", { name: "Waiting" }).getByRole("link").click();
    await button(second, "Approve").click();
    expect(await running.ended).toMatchObject({ code: 0 });
    await onPhone.locator(".badge", { hasText: "used" }).waitFor();
    expect(await txco(["run", ...deploy], { env: job, cwd: folder })).toMatchObject({ code: 75 });
    expect(readFileSync(join(folder, "deployed"), "utf8")).toBe(`${deployKey}\n`);
    expect(await team.events("CredentialRefused")).toMatchObject([
      { actor: { person: "sam" }, data: { op: "approval/approve" } },
    ]);

    const exported = join(scratch(), "export");
    expect(await node.cli(["--tenant", team.name, "ledger", "export", "--out", exported])).toMatchObject({ code: 0 });
    const outsider = (...args) => txco(args, { env: { TXCO_DATA: scratch() } });
    const key = ["--key", await keyOf(team.admin)];
    const verified = await outsider("ledger", "verify", exported, ...key, "--witness", witness.key);
    expect(verified).toMatchObject({ code: 0, stdout: expect.stringContaining("Cosigned by") });
    const replayed = await outsider("--json", "audit", "replay", exported, ...key);
    expect(JSON.parse(replayed.stdout)).toMatchObject({ mismatches: [], unverified: [] });
    const events = readFileSync(join(exported, "events.jsonl"), "utf8")
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    const [used, ...again] = events.filter(({ type }) => type === "ApprovalUsed");
    expect([used.data.approval, used.data.approvers.toSorted(), again]).toEqual([id, ["sid", "sue"], []]);
    expect(events.filter(({ type }) => type === "RunGrantMinted").map(({ rid }) => rid)).toEqual([used.rid]);
  });

  test("a person denies with a reason, and a session that is no person's only reads", async () => {
    const id = await team.hold({ run: "denied" });
    const admin = await browser.newPage();
    await admin.goto(await signInLink(node, team.admin));
    await settled(admin);
    await admin.goto(`${home}approvals?id=${id}`);
    await admin.getByText("You cannot vote").waitFor();
    expect(await forceVote(admin, id)).toBe(403);

    const page = await openAs("sue", `${home}approvals?id=${id}`, phone);
    await page.getByLabel("Your reason").fill("not during the sale");
    await button(page, "Deny").click();
    await admin.locator(".badge", { hasText: "denied" }).waitFor();
    expect(await team.show(id)).toMatchObject({ state: "denied", denial_reason: "not during the sale" });
  });
});
