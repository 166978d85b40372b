import { beforeAll, describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { txco } from "../support/processes.js";
import { setSecret } from "../support/release.js";
import { fails, sandboxFiles, times } from "../support/tenant.js";
import { ended, newTeam, showEnvironment } from "./support.js";

const rule = 'WHEN @grant.sandbox == "deploy"\n  EMIT @grant.res.allow = false, @grant.res.reason = "frozen"\n';

let node;
let team;
let ana;
let bo;
beforeAll(async () => {
  node = await startNode({ runGrantBudgetDefault: 2 });
  team = await newTeam(node, {
    staging: "[{ person: ana }, { person: bo, sandboxes: [app], node_class: reviewed, ttl: 2m, budget: 1 }]",
    production: "[{ person: ana }]",
    stacks: { _grant: { "100/freeze.txcl": rule } },
  });
  [ana, bo] = [await team.as("ana"), await team.as("bo")];
});

const run = (flags, env) => txco(["run", ...flags, ...showEnvironment], { env });
const lastMint = async () => (await team.events("RunGrantMinted")).at(-1).data;

describe("txco run with no --principal", () => {
  test("takes the one principal that fits, and its terms from the entry", async () => {
    expect(await run(["--sandbox", "app"], bo.env)).toMatchObject({ code: 0, stdout: "STAGING\n", stderr: "" });
    expect(await lastMint()).toMatchObject({
      principal: "service:api-staging",
      identity: { person: "bo" },
      node_class: "reviewed",
      ttl: 120,
      budget: 1,
    });
  });

  test("lists the choices when several fit, and --stack or TXCO_STACK picks one", async () => {
    const { code, stderr } = await run(["--sandbox", "app"], ana.env);
    expect(code).toBe(2);
    expect(stderr).toMatch(/--stack api-production.*--stack api-staging/s);
    const env = { ...ana.env, TXCO_STACK: "api-production" };
    expect(await run(["--sandbox", "app"], env)).toMatchObject(ended(0, "PRODUCTION"));
    expect(await run(["--sandbox", "app", "--stack", "api-staging"], env)).toMatchObject(ended(0, "STAGING"));
  });

  test("says what may be run when none fits, and offers no explanation that does not exist", async () => {
    const result = await run(["--sandbox", "ap"], bo.env);
    expect(result).toMatchObject(ended(77, "", "api-staging"));
    expect(result.stderr).not.toContain("explain");
  });

  test("a runner credential implies its principal", async () => {
    const terms = { role: "runner", stack: "api-production", principal: "service:api-production", allow: ["app"] };
    const { token } = await team.client.call("token/create", terms);
    expect(await run(["--sandbox", "app"], { ...ana.env, TXCO_TOKEN: token })).toMatchObject(ended(0, "PRODUCTION"));
  });

  test("the default budget covers an opening that costs more than the node's default", async () => {
    const names = times(5, (index) => `KEY_${index}`);
    const files = sandboxFiles({ wide: Object.fromEntries(names.map((name) => [name, name])) });
    const access = "principals:\n  service:wide:\n    sandboxes: [wide]\npull: any\n";
    await team.client.call("stack/apply", { stacks: { wide: { ...files, "ACCESS.yaml": access } } });
    for (const name of names) await setSecret(team.client, name, `value-of-${name}`, { stack: "wide" });
    expect(await node.cli(["--tenant", team.name, "run", "--sandbox", "wide", "--", "true"])).toMatchObject(ended(0));
    expect(await lastMint()).toMatchObject({ principal: "service:wide", budget: 5 });
  });
});

test("whoami says who the caller is and what they may run", async () => {
  const { token } = await node.json(["--tenant", team.name, "auth", "token", "create", "--person", "bo@example.com"]);
  const { stdout } = await txco(["whoami"], { env: { ...bo.env, TXCO_TOKEN: token } });
  expect(stdout).toMatch(/^person +bo$/m);
  expect(stdout).toMatch(/^from +TXCO_TOKEN$/m);
  expect(stdout).toMatch(/^api-staging +service:api-staging +app +reviewed +120s +1 +-$/m);
  expect(stdout).not.toContain("api-production");
});

describe("a person's own refusals", () => {
  const ridIn = ({ stderr }) => /rid_\w+/.exec(stderr)[0];
  const explain = ({ client }, rid) => client.call("audit/explain", { rid });

  test("a refused opening gives its reason at once, and is explained without the rule's text", async () => {
    const refused = await run(["--sandbox", "deploy", "--stack", "api-staging"], ana.env);
    expect(refused).toMatchObject(ended(77, "", '_grant/100/freeze.txcl refused it ("frozen")'));
    const rid = ridIn(refused);
    const rulesOf = async (asker) => (await explain(asker, rid)).items[0].requests[0].rules;
    expect((await rulesOf(team)).text).toBe(rule);
    expect(await rulesOf(await team.as("ana"))).toEqual({ ...(await rulesOf(team)), text: undefined });
    expect((await team.events("AuditQueried")).at(-2).actor.person).toBe("ana");
  });

  test("a mint that no entry admits tells nothing more about the stack", async () => {
    const refused = await run(["--sandbox", "app", "--stack", "api-production"], bo.env);
    expect(refused).toMatchObject(ended(77, "", "no actor of service:api-production in api-production/ACCESS.yaml"));
    expect(JSON.stringify(await explain(team, ridIn(refused)))).toContain("DSN");
    const own = await explain(bo, ridIn(refused));
    expect(own.items[0].checks.at(-1)).toMatchObject({ name: "entry", passed: false });
    expect(JSON.stringify(own)).not.toContain("DSN");
  });

  test("another's refusal, an allowed request and a position are answered as a request that was never made", async () => {
    const mint = (params) => ana.client.call("delegate/mint", { principal: "service:api-staging", ...params });
    const grant = await mint({ run: "own", allow: ["deploy"] });
    const opening = await fails(ana.client.open(await ana.client.handOver(grant.id), ["deploy"]), "refused");
    const minting = await fails(mint({ run: "wide", allow: ["wide"] }), "txco_delegate_forbidden");
    const allowed = (await team.events("RunGrantMinted")).at(-1);
    const { message } = await fails(explain(bo, "rid_neverMade"), "txco_audit_not_found");
    for (const { rid } of [opening, minting]) {
      expect((await explain(ana, rid)).items).toMatchObject([{ verdict: "refuse" }]);
      await fails(explain(bo, rid), "txco_audit_not_found", message);
    }
    await fails(explain(ana, allowed.rid), "txco_audit_not_found", message);
    await fails(ana.client.call("audit/explain", { position: 1 }), "txco_audit_not_found", message);
  });
});
