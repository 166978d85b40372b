import { chmodSync, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { startBrowser } from "../support/browser.js";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { logInAs, startLogin, startProvider, txcoLogin } from "../support/oidc-provider.js";
import { txco } from "../support/processes.js";
import { lacks, scratch } from "../support/scratch.js";
import { fails, patience } from "../support/tenant.js";
import { ended, newTeam, showEnvironment } from "./support.js";

describe.skipIf(lacks("chromium"))("txco login, at a real provider", () => {
  let node;
  let browser;
  let team;
  beforeAll(async () => {
    const accounts = { cy: { groups: ["eng"] } };
    const [sso, strict, asking] = await Promise.all([
      startProvider({ accounts }),
      startProvider({ conformIdTokenClaims: true }),
      startProvider({ conformIdTokenClaims: true, features: { claimsParameter: { enabled: true } } }),
    ]);
    [node, browser] = await Promise.all([startNode(), startBrowser()]);
    team = await newTeam(node, {
      tenantFile: `issuers: { sso: ${sso.issuer}, strict: ${strict.issuer}, asking: ${asking.issuer} }
groups: { eng: { issuer: sso, idp_group: eng } }`,
      staging: "[{ person: ana }, { group: eng }]",
      production: "[{ person: ana }]",
    });
  });

  /** A developer's machine, which has no chassis of its own. */
  function laptop(more = {}) {
    const home = scratch();
    const env = { XDG_CONFIG_HOME: home, XDG_STATE_HOME: home, ...more };
    const at = (issuer) => [node.url, "--tenant", team.name, "--issuer", issuer];
    return {
      env,
      at,
      profile: join(home, "txco", "profile.json"),
      txco: (...args) => txco(args, { env }),
      login: (account, issuer = "sso", ...flags) => txcoLogin(browser, account, [...at(issuer), ...flags], { env }),
    };
  }

  test("a developer signs in once, and goes through the guide: both environments, a refusal, signing out", async () => {
    const ana = laptop();
    const login = await ana.login("ana");
    expect(login).toMatchObject(ended(0, `Signed in to the tenant ${team.name} at ${node.url} as ana`));
    expect(login.stderr).not.toContain("Commands here");
    expect([ana.profile, join(ana.profile, "..")].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);

    const run = (stack, ...program) => ana.txco("run", "--stack", stack, "--sandbox", "app", ...program);
    expect(await run("api-production", ...showEnvironment)).toMatchObject(ended(0, "PRODUCTION"));
    const [{ token }] = JSON.parse(readFileSync(ana.profile, "utf8")).logins;
    const shown = await run("api-staging", "--", "cat", ana.profile);
    expect(shown.stdout).toContain(node.url);
    expect(shown.stdout + login.stdout + login.stderr).not.toContain(token);

    await runExamples("docs/start/developer.md", { env: ana.env });
    expect(existsSync(ana.profile)).toBe(false);
    await fails(
      node.clientFor({ tenant: team.name, token }).call("person/whoami", {}),
      "txco_person_unauthorized",
      "txco login",
    );
  });

  test("--device signs in someone whom their group admits", async () => {
    const cy = laptop();
    expect(await cy.login("cy", "sso", "--device")).toMatchObject(ended(0, "Signed in", "confirm the code"));
    const { groups, may_run } = JSON.parse((await cy.txco("whoami", "--json")).stdout);
    expect({ groups, may_run }).toMatchObject({ groups: ["eng"], may_run: [{ stack: "api-staging" }] });
  });

  test("BROWSER gets the address, which has PKCE, state and nonce, and a stray request ends nothing", async () => {
    const folder = scratch({ "my browser": '#!/bin/sh\nprintf %s "$1" > "$0.opened"\n' });
    const program = join(folder, "my browser");
    chmodSync(program, 0o755);
    const { env, at } = laptop({ BROWSER: program, TXCO_DATA: node.data });
    const login = await startLogin(at("sso"), { env });
    await expect.poll(() => readFileSync(`${program}.opened`, "utf8"), patience).toBe(login.address);
    const asked = Object.fromEntries(new URL(login.address).searchParams);
    const random = expect.stringMatching(/^[\w-]{43}$/);
    expect(asked).toMatchObject({
      code_challenge_method: "S256",
      code_challenge: random,
      state: random,
      nonce: random,
    });
    expect((await fetch(`${asked.redirect_uri}?code=planted&state=guessed`)).status).toBe(404);

    const page = await browser.newPage();
    await page.goto(login.address);
    await logInAs(page, "ana");
    await page.getByText("You are signed in to txco").waitFor();
    expect(await login.ended).toMatchObject(ended(0, "as ana", "client.json, which comes first"));
  });

  test("someone who cancels is told what the issuer said", async () => {
    const { env, at, profile } = laptop();
    const login = await startLogin(at("sso"), { env });
    const page = await browser.newPage();
    await page.goto(login.address);
    await page.getByRole("link", { name: "Cancel" }).click();
    expect(await login.ended).toMatchObject(ended(1, "", "it answered access_denied"));
    expect(existsSync(profile)).toBe(false);
  });

  test("an issuer that keeps the email in userinfo is named as the cause, unless it can be asked for the claim", async () => {
    const refused = await laptop().login("bo", "strict");
    expect(refused).toMatchObject(ended(1, "", "not only in userinfo"));
    const [, rid] = /txco audit explain (rid_\w+)/.exec(refused.stderr);
    expect((await team.client.call("audit/explain", { rid })).items).toMatchObject([{ reason: "unknown_person" }]);
    expect(await laptop().login("bo", "asking")).toMatchObject(ended(0, "as bo"));
  });

  test("with several issuers it lists them, and with none it says what to do", async () => {
    const { txco, profile } = laptop();
    expect(await txco("login", node.url, "--tenant", team.name)).toMatchObject(ended(2, "", "--issuer strict"));
    expect(await txco("login", `${node.url}/console/default/`)).toMatchObject(
      ended(1, "", "no issuer with people: true"),
    );
    expect(existsSync(profile)).toBe(false);
  });
});
