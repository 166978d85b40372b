import { beforeAll, describe, expect, test } from "vitest";
import { newTeam } from "../login/support.js";
import { settled, startBrowser } from "../support/browser.js";
import { startNode } from "../support/chassis.js";
import { logInAs, startProvider } from "../support/oidc-provider.js";
import { lacks } from "../support/scratch.js";

describe.skipIf(lacks("chromium"))("signing in to the console at a real provider", () => {
  let node;
  let browser;
  let provider;
  let team;
  let home;
  const withAuditors = (people) =>
    team.client.call("stack/apply", {
      stacks: {
        "_sys/tenant": {
          "TENANT.yaml": `issuers: { sso: ${provider.issuer} }\nroles: { auditor: [${people.map((person) => `{ person: ${person} }`)}] }`,
        },
      },
    });

  beforeAll(async () => {
    [node, browser] = await Promise.all([startNode(), startBrowser()]);
    team = await newTeam(node);
    home = `${node.url}/console/${team.name}/`;
    provider = await startProvider({ consoles: [`${home}callback`] });
    await withAuditors(["ana"]);
  });

  async function leaveFor(address, tenant) {
    const page = await browser.newPage();
    await page.goto(address);
    if (tenant) await page.getByLabel("Tenant").fill(tenant);
    await page.getByRole("button", { name: "Sign in with sso" }).click();
    return page;
  }

  async function signIn(account, address, tenant) {
    const page = await leaveFor(address, tenant);
    await logInAs(page, account);
    await page.waitForURL(`${home}**`);
    await settled(page);
    return page;
  }

  test("an auditor comes back to the page that was shared, asks as themselves, and is out once disabled", async () => {
    const shared = `${home}secret?name=DSN`;
    const page = await signIn("ana", shared);
    expect(page.url()).toBe(shared);
    expect(await page.locator(".visitor").innerText()).toContain("ana");
    await page.getByRole("link", { name: "Who held what" }).first().click();
    await expect.poll(async () => (await team.events("AuditQueried")).at(-1)?.actor.person).toBe("ana");

    await team.client.call("person/disable", { person: "ana" });
    await page.getByText("your session has ended").waitFor();
    await team.client.call("person/enable", { person: "ana" });
  });

  test("a person with no role is told so, until a role is given and after it is taken; signing out revokes", async () => {
    const page = await signIn("bo", `${node.url}/console`, team.name);
    const noRole = page.getByRole("heading", { name: "You have no role here" });
    await noRole.waitFor();
    expect(await team.events("CredentialRefused")).not.toContainEqual(
      expect.objectContaining({ actor: expect.objectContaining({ person: "bo" }) }),
    );

    await withAuditors(["ana", "bo"]);
    await page.goto(`${home}holdings`);
    await settled(page);
    await withAuditors(["ana"]);
    await noRole.waitFor();

    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("button", { name: "Sign in with sso" }).waitFor();
    const [signedIn, revoked] = [
      (await team.events("SignedIn")).at(-1),
      (await team.events("CredentialRevoked")).at(-1),
    ];
    expect(revoked.data.credential).toBe(signedIn.data.credential);
  });

  test("a stranger is given the request's id, and stays on the page that was shared", async () => {
    const page = await signIn("nobody", `${home}trace`);
    expect(await page.getByRole("alert").innerText()).toMatch(
      new RegExp(`txco audit explain rid_\\w+ --tenant ${team.name}`),
    );
    expect(page.url()).toBe(`${home}trace`);
  });

  test("a callback signs in no tab but the one that began it", async () => {
    const begun = await leaveFor(home);
    await begun.route(`${node.url}/console/main.js`, (route) => route.abort());
    await logInAs(begun, "ana");
    await begun.waitForURL(`${home}callback?**`);
    const before = (await team.events("SignedIn")).length;

    const idle = await browser.newPage();
    await idle.goto(begun.url());
    await idle.getByText("not begun in this tab").waitFor();
    const waiting = await leaveFor(home);
    await waiting.getByPlaceholder("Enter any login").waitFor();
    await waiting.goto(begun.url());
    await waiting.getByText(/failed: .*state/).waitFor();
    expect(await team.events("SignedIn")).toHaveLength(before);
  });
});
