import { hash, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { exchange } from "../../src/client/transport.js";
import { newPath, newStore, postgres } from "../fleet/support.js";
import { newTeam } from "../login/support.js";
import { settled, signInLink, startBrowser } from "../support/browser.js";
import { startNode } from "../support/chassis.js";
import { lacksNginx, startNginx } from "../support/nginx.js";
import { logInAs, startProvider } from "../support/oidc-provider.js";
import { txco } from "../support/processes.js";
import { lacks } from "../support/scratch.js";
import { patience } from "../support/tenant.js";

describe.skipIf(postgres.skip || lacksNginx() || lacks("chromium"))("two PostgreSQL nodes behind nginx and TLS", () => {
  let settings;
  let nodes;
  let proxy;
  let browser;

  beforeAll(async () => {
    settings = { store: await newStore(postgres), secretMasterKey: newPath("master.key") };
    nodes = [await startNode(settings), await startNode(settings)];
    proxy = await startNginx(nodes);
    const key = new X509Certificate(readFileSync(proxy.cert)).publicKey.export({ type: "spki", format: "der" });
    browser = await startBrowser([`--ignore-certificate-errors-spki-list=${hash("sha256", key, "base64")}`]);
  });

  async function visit(address) {
    const page = await browser.newPage();
    await page.goto(address);
    await settled(page);
    return page;
  }

  /** Answers a function that asks each node directly with the page's present session, and gives the statuses. */
  async function sessionOf(page, tenant = "default") {
    const [{ name, value }] = await page.context().cookies(`${proxy.url}/console/${tenant}/`).then(ownCookies);
    const key = await page.evaluate((item) => localStorage.getItem(item), `key ${tenant}`);
    const request = {
      method: "POST",
      headers: { origin: proxy.url, cookie: `${name}=${value}`, "txco-console-key": key },
    };
    const statusAt = async ({ url }) => (await fetch(`${url}/console/${tenant}/visitor`, request)).status;
    return () => Promise.all(nodes.map(statusAt));
  }

  /** Sends a request through nginx, and answers the node that got it. nginx logs a request only after answering it. */
  async function probedNode() {
    const probes = () => proxy.requests().filter(({ path }) => path === "/healthz");
    const earlier = probes().length;
    await exchange(proxy, "/healthz", { method: "GET" });
    return (await vi.waitUntil(() => probes()[earlier], patience)).node;
  }

  const ownCookies = (cookies) => cookies.filter(({ name }) => name.startsWith("txco_"));

  test("a link signs in once, both nodes serve the session, and signing out ends it on both", async () => {
    const env = { TXCO_URL: proxy.url, TXCO_CA_FILE: proxy.caFile, TXCO_TOKEN: nodes[0].token };
    const link = (await txco(["console"], { env })).stdout.trim();
    const page = await visit(link);
    expect(await page.locator(".visitor").innerText()).toContain("read-only");
    expect(await page.context().cookies()).toMatchObject([{ secure: true, httpOnly: true, sameSite: "Strict" }]);
    const asked = proxy.requests().filter(({ path }) => path.startsWith("/console/default/ops/"));
    expect(new Set(asked.map(({ node }) => node))).toEqual(new Set([0, 1]));

    await page.goto(`${proxy.url}/console/default/trace`);
    await nodes[1].client.call("secret/generate", { name: "MADE_MEANWHILE" });
    await page.getByText("MADE_MEANWHILE").first().waitFor();
    await (await visit(link)).getByText("this link was used or has expired").waitFor();

    const statuses = await sessionOf(page);
    expect(await statuses()).toEqual([200, 200]);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByLabel("Tenant").waitFor();
    expect(await statuses()).toEqual([401, 401]);
  });

  test("single sign-on begins on one node and ends on the other, and signing out revokes its credential", async () => {
    const team = await newTeam(nodes[0]);
    const home = `${proxy.url}/console/${team.name}/`;
    const { issuer } = await startProvider({ consoles: [`${home}callback`] });
    const file = `issuers: { sso: ${issuer} }\nroles: { auditor: [{ person: ana }] }`;
    await team.client.call("stack/apply", { stacks: { "_sys/tenant": { "TENANT.yaml": file } } });

    const page = await visit(home);
    const nodeOf = (step) => proxy.requests().findLast(({ path }) => path.endsWith(`${team.name}/${step}`)).node;
    await page.route("**/sign-in", async (route) => {
      // nginx takes the nodes in turn, so the next request goes to the one that did not get the last.
      while ((await probedNode()) !== nodeOf("authorize"));
      await route.continue();
    });
    await page.route("**/icon.svg", (route) => route.abort());
    await page.getByRole("button", { name: "Sign in with sso" }).click();
    await logInAs(page, "ana");
    await page.locator(".visitor").getByText("ana").waitFor();
    expect([nodeOf("authorize"), nodeOf("sign-in")].sort()).toEqual([0, 1]);

    const statuses = await sessionOf(page, team.name);
    expect(await statuses()).toEqual([200, 200]);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("button", { name: "Sign in with sso" }).waitFor();
    expect(await statuses()).toEqual([401, 401]);
    expect(await team.events("CredentialRevoked")).toHaveLength(1);
  });

  test("a link and a session outlive the node that made them, and a restart of every node", async () => {
    const link = await signInLink(proxy, nodes[0].client);
    await nodes[0].stop();
    const statuses = await sessionOf(await visit(link));
    await nodes[1].stop();
    nodes = [await startNode(settings), await startNode(settings)];
    expect(await statuses()).toEqual([200, 200]);
  });
});
