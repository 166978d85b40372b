import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { planAsMarkdown } from "../../src/cli/stacks/plan-page.js";
import { readStackFolder } from "../../src/system/stack-folder.js";
import { manualClock, startNode } from "../support/chassis.js";
import { githubJob, startIssuer } from "../support/issuer.js";
import { setSecret } from "../support/release.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { startService, tenantWith } from "../support/stack-runs.js";
import { fails, times } from "../support/tenant.js";

const clock = manualClock();
const node = await startNode({ clock, grant: true });
const issuer = await startIssuer({ clock });
const principal = "service:api";

const tenantFile = (members = "ana, bo") => `issuers:
  ci: { url: "${issuer.url}", audience: "https://txco.example.com" }
groups:
  platform: { members: [${members}] }
`;
const accessFile = ({ pull = "any", claims = "repository_id: 4711", more = "" } = {}) => `principals:
  service:api:
    sandboxes: [app, deploy]
    actors:
      - { group: platform, sandboxes: [app] }
      - { workload: { issuer: ci, claims: { ${claims} } }, node_class: reviewed }
${more}pull: ${pull}
`;

let runs = 0;

/** A tenant whose folder of stacks is applied. */
async function team() {
  const tenant = await tenantWith(node);
  const { client, name } = tenant;
  const folder = scratch({
    "TENANT.yaml": tenantFile(),
    "api/ACCESS.yaml": accessFile(),
    "api/SANDBOXES/app.yaml": "env:\n  DB: secret:DB\n",
    "api/SANDBOXES/deploy.yaml": "env:\n  KEY: secret:KEY\n",
  });
  for (const handle of ["ana", "bo", "kim"]) await client.call("person/add", { handle });
  for (const secret of ["DB", "KEY"])
    await setSecret(client, secret, `value-of-${secret}-0123456789`, { stack: "api" });
  await tenant.apply(readStackFolder(folder).stacks);

  const release = async (token, sandbox, node_class) => {
    const caller = node.clientFor({ tenant: name, token });
    const terms = { principal, run: `run-${++runs}`, allow: [sandbox], node_class };
    const { id } = await caller.call("delegate/mint", terms, { stack: "api" });
    await caller.open(await caller.handOver(id, { stack: "api" }), [sandbox]);
  };
  return {
    ...tenant,
    folder,
    cli: (args, env) => node.cli(args, { cwd: folder, env: { TXCO_TENANT: name, ...env } }),
    plan(edits = {}, prune = false) {
      writeFiles(folder, edits);
      return client.call("stack/plan", { stacks: readStackFolder(folder).stacks, prune });
    },
    releaseTo: async (person) => release((await client.call("token/create", { person })).token, "app"),
    async releaseToJob(claims) {
      const body = JSON.stringify({ token: await issuer.sign({ ...githubJob, ...claims }) });
      const headers = { "content-type": "application/json" };
      const answer = await fetch(`${node.url}/v1/tenants/${name}/sign-in`, { method: "POST", headers, body });
      await release((await answer.json()).token, "deploy", "reviewed");
    },
  };
}

const texts = ({ changes }, ...actions) =>
  changes.filter(({ action }) => actions.includes(action)).map(({ text }) => text);

describe("who gains and loses", () => {
  test("nobody, when the files say what is so", async () => {
    const { plan } = await team();
    expect(await plan()).toMatchObject({ changes: [], notes: [], warnings: [], would_refuse: 0, unknown: 0 });
    const commented = await plan({ "api/ACCESS.yaml": `# Reviewed each quarter.\n${accessFile()}` });
    expect(commented).toMatchObject({ changes: [], notes: ["api/ACCESS.yaml was edited"] });
  });

  test("through a group", async () => {
    const planned = await (await team()).plan({ "TENANT.yaml": tenantFile("ana, kim") });
    expect(texts(planned, "gain", "lose")).toEqual([
      "kim gains DB as service:api, through the group platform",
      "bo loses DB as service:api, through the group platform",
    ]);
  });

  test("through a sandbox edit, which names each member", async () => {
    const planned = await (await team()).plan({ "api/SANDBOXES/app.yaml": "env:\n  KEY: secret:KEY\n" });
    expect(texts(planned, "gain", "lose", "revoke", "change_sandbox")).toEqual([
      "the group platform (ana, bo) gains KEY as service:api, through an edit of a sandbox",
      "the group platform (ana, bo) loses DB as service:api, through an edit of a sandbox",
      "the ci workload with repository_id 4711 loses DB as service:api, through an edit of a sandbox",
      "service:api loses the secret DB",
      "the sandbox app of api now names KEY, and no longer names DB",
    ]);
  });

  test("through a policy, for stored secrets and for later ones", async () => {
    const planned = await (await team()).plan({ "api/ACCESS.yaml": accessFile({ pull: "reviewed" }) });
    expect(texts(planned, "gain", "lose", "set_pull", "declare_pull")).toEqual([
      "the group platform (ana, bo) loses DB as service:api, through a pull policy",
      "the pull policy of api's DB goes from any to reviewed; it is granted to service:api",
      "the pull policy of api's KEY goes from any to reviewed; it is granted to service:api",
      "api's new secrets will start with the pull policy reviewed, instead of any",
    ]);
  });

  test("a person who keeps a secret by another road loses nothing", async () => {
    const more = "      - { person: bo, sandboxes: [app] }\n";
    const planned = await (await team()).plan({
      "TENANT.yaml": tenantFile("ana"),
      "api/ACCESS.yaml": accessFile({ more }),
    });
    expect(texts(planned, "gain", "lose", "remove_member")).toEqual(["bo leaves the group platform"]);
  });

  test("the use of a secret, whatever its pull policy, and where it is sent", async () => {
    const { plan, apply, folder } = await team();
    const sending = (origin) => `network:\n  ${origin}: { secret: KEY, allow: ["GET /v1/*"] }\n`;
    const first = await plan({
      "api/SANDBOXES/app.yaml": sending("https://api.example.com"),
      "api/ACCESS.yaml": accessFile({ pull: "none" }),
    });
    expect(first.changes.find(({ action }) => action === "gain")).toMatchObject({
      text: "the group platform (ana, bo) gains the use of KEY as service:api, through an edit of a sandbox",
      secrets: [],
      uses: ["KEY"],
    });
    await apply(readStackFolder(folder).stacks);

    const moved = await plan({ "api/SANDBOXES/app.yaml": sending("https://other.example.com") });
    expect(texts(moved, "add_route", "remove_route")).toEqual([
      "the sandbox app of api gets KEY added to GET /v1/* at https://other.example.com",
      "the sandbox app of api no longer gets KEY added to GET /v1/* at https://api.example.com",
    ]);
  });

  test("a rule that takes a secret with no grant", async () => {
    const rule = (name) => `EXEC "https://crm.example.com/a" WITH secrets.headers.Authorization.secret = ${name}\n`;
    const planned = await (await team()).plan({ "api/0100/a.txcl": rule('"KEY"'), "api/0100/b.txcl": rule(".name") });
    expect(texts(planned, "add_route")).toEqual([
      "the rule api/0100/a.txcl gives, with no grant, KEY to https://crm.example.com",
      "the rule api/0100/b.txcl gives, with no grant, any secret that it chooses to https://crm.example.com",
    ]);
  });

  test("a rule that mints", async () => {
    const rule = `EXEC "txco://delegate/mint" WITH principal = "${principal}", run = "r", allow = ["app"]\n`;
    expect(texts(await (await team()).plan({ "api/0100/mint.txcl": rule }), "add_route")).toEqual([
      "the rule api/0100/mint.txcl makes run grants for its stack's principals",
    ]);
  });

  test("a role and an editorship, through a group", async () => {
    const { plan, apply, folder } = await team();
    const roles = "roles: { operator: [{ group: platform }] }\n";
    const more = "editors: [{ group: platform }]\n";
    const given = await plan({ "TENANT.yaml": tenantFile() + roles, "api/ACCESS.yaml": accessFile({ more }) });
    expect(texts(given, "add_role", "add_editor")).toEqual([
      "the group platform (ana, bo) becomes an operator, who can reach every secret of the tenant",
      "the group platform (ana, bo) may set the secrets of api",
    ]);
    await apply(readStackFolder(folder).stacks);

    const swapped = await plan({ "TENANT.yaml": tenantFile("ana, kim") + roles });
    expect(texts(swapped, "add_role", "remove_role", "add_editor", "remove_editor")).toEqual([
      "kim, through the group platform, becomes an operator, who can reach every secret of the tenant",
      "bo, through the group platform, is no longer named as an operator",
      "kim, through the group platform, may set the secrets of api",
      "bo, through the group platform, is no longer named as an editor of api",
    ]);
  });

  test("a principal that moves to a slot, whose secrets have the same names", async () => {
    const { client, apply, folder } = await team();
    const { api, ...others } = readStackFolder(folder).stacks;
    const bare = { ...api, "ACCESS.yaml": "pull: any\n" };
    await apply({ ...others, api, "api/canary": bare });
    const planned = await client.call("stack/plan", { stacks: { api: bare, "api/canary": api } });
    expect(texts(planned, "move_principal")).toEqual([
      expect.stringContaining(
        "secrets of api/canary, in place of those of api; its actors are the group platform (ana",
      ),
    ]);
  });

  test("everyone, when the stack is pruned", async () => {
    const { client, folder } = await team();
    const { api: _, ...stacks } = readStackFolder(folder).stacks;
    const planned = await client.call("stack/plan", { stacks, prune: true });
    expect(
      planned.changes
        .filter(({ action }) => action === "lose")
        .flatMap(({ secrets }) => secrets)
        .sort(),
    ).toEqual(["DB", "DB", "KEY"]);
    expect(texts(planned, "remove_stack")).toEqual(["the stack api is removed"]);
  });

  test("it warns of a secret that nobody stored", async () => {
    const planned = await (await team()).plan({ "api/SANDBOXES/app.yaml": "env:\n  DB: secret:DB_URL\n" });
    expect(planned.warnings).toEqual([expect.stringContaining("names the secret DB_URL, which nobody has stored")]);
  });
});

describe("past releases", () => {
  test("it counts those of the last 30 days that the change would have refused, and says whose", async () => {
    const { plan, releaseTo } = await team();
    await releaseTo("bo");
    clock.advance(31 * 86_400_000);
    for (const person of ["ana", "bo", "bo"]) await releaseTo(person);
    expect(await plan({ "TENANT.yaml": tenantFile("ana") })).toMatchObject({
      would_refuse: 2,
      unknown: 0,
      refused: [{ who: "bo", principal, secret: "DB", count: 2 }],
    });
  });

  test("a claim that was recorded is judged, and one that was not is unknown", async () => {
    const { plan, releaseToJob } = await team();
    await releaseToJob({ tier: "gold" });
    const asking = (claims) => plan({ "api/ACCESS.yaml": accessFile({ claims }) });
    expect(await asking("repository_id: 4712")).toMatchObject({
      would_refuse: 1,
      refused: [{ why: expect.stringContaining("repository_id") }],
    });
    expect(await asking("repository_id: 4711, tier: gold")).toMatchObject({ would_refuse: 0, unknown: 1 });
  });

  test("an edited _grant rule is tried on them, and no op of its is called", async () => {
    const [{ plan, releaseTo, releaseToJob }, service] = [await team(), await startService()];
    await releaseTo("ana");
    await releaseToJob();
    const rule = "_grant/0100/hold.txcl";
    const refusing = await plan({ [rule]: 'WHEN @grant.name == "DB"\n  EMIT @grant.res.allow = false\n' });
    expect(refusing).toMatchObject({ would_refuse: 1, unknown: 0, refused: [{ secret: "DB" }] });
    const calling = await plan({ [rule]: `EXEC "${service.url}/ask"\n` });
    expect([calling.would_refuse, calling.unknown, service.calls]).toEqual([0, 2, []]);
  });
});

describe("the command", () => {
  test("an auditor plans, and it changes nothing and fetches nothing", async () => {
    const { cli, client, events, folder } = await team();
    const { token } = await client.call("token/create", { role: "auditor" });
    const env = { TXCO_URL: node.url, TXCO_TOKEN: token };
    expect(await cli(["plan", "--check"], env)).toMatchObject({ code: 0, stdout: "No changes.\n" });

    writeFiles(folder, { "TENANT.yaml": tenantFile("ana, bo, kim") });
    const [before, fetched] = [await events(), issuer.requests.length];
    expect(await cli(["plan", "--check"], env)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /^Who gains access\n {2}\+ kim gains DB .*\n2 changes\. It would have refused none/s,
      ),
    });
    expect([await events(), issuer.requests.length]).toEqual([before, fetched]);
  });

  test("apply --plan applies the reviewed files, and refuses a plan that is stale, foreign or no plan", async () => {
    const { cli, client, folder, plan } = await team();
    const file = join(scratch(), "reviewed.plan");
    writeFiles(folder, { "TENANT.yaml": tenantFile("ana") });
    await cli(["plan", "--out", file]);
    expect(JSON.parse(readFileSync(file, "utf8")).changes).toContain("bo leaves the group platform");
    writeFiles(folder, { "TENANT.yaml": tenantFile("kim") });

    const refusal = async (path, env) => (await cli(["apply", "--plan", path], env)).stderr;
    expect(await refusal(file, { TXCO_TENANT: "default" })).toContain("is a plan for the tenant");
    expect(await refusal("TENANT.yaml")).toContain("is not a plan");
    await client.call("secret/policy", { name: "KEY", pull: "none" }, { stack: "api" });
    expect(await refusal(file)).toContain("no longer what would happen");
    await client.call("secret/policy", { name: "KEY", pull: "any" }, { stack: "api" });

    expect((await cli(["apply", "--plan", file])).stdout).toContain("TENANT.yaml: version 2 applied");
    expect((await plan({ "TENANT.yaml": tenantFile("ana") })).changes).toEqual([]);
  });

  test("drift comes first, and apply and rollback wait for --overwrite-drift", async () => {
    const { cli, client, folder } = await team();
    writeFiles(folder, { "api/ACCESS.yaml": `${accessFile()}# Second version.\n` });
    await cli(["apply"]);
    const revoke = () => client.call("grant/revoke", { principal, kind: "secret", name: "DB" }, { stack: "api" });
    await revoke();
    expect((await cli(["plan"])).stdout).toMatch(
      /^Drift: .*\n {2}! service:api gains the secret DB, which was revoked by hand/,
    );
    for (const command of [["apply"], ["stack", "rollback", "api"]]) {
      expect(await cli(command)).toMatchObject({ code: 1, stderr: expect.stringContaining("--overwrite-drift") });
      expect((await cli([...command, "--overwrite-drift"])).stdout).toContain("service:api gains the secret DB");
      await revoke();
    }
  });

  test("a person with no role cannot plan", async () => {
    const { client, name } = await team();
    const { token } = await client.call("token/create", { person: "ana" });
    await fails(node.clientFor({ tenant: name, token }).call("stack/plan", { stacks: {} }), "txco_stack_forbidden");
  });
});

describe("as Markdown", () => {
  test("a claim makes no markup, link or mention", async () => {
    const { cli, folder } = await team();
    const claims = 'repository_id: 4711, job: "<img src=x> [a](https://b.example) @team #12 `c` _d_"';
    writeFiles(folder, { "api/ACCESS.yaml": accessFile({ claims }) });
    const { stdout } = await cli(["plan", "--format", "markdown"]);
    expect(stdout).toMatch(/^## Access plan for t\d+\n\n\*\*4 changes\./);
    expect(stdout).toContain(
      "job \\<img src=x\\> \\[a\\](https:<!-- -->//b.example) @<!-- -->team \\#<!-- -->12 \\`c\\` \\_d\\_, repository_id 4711 gains",
    );
  });

  test("a long plan fits in a comment, with some of each section and a count of the rest", () => {
    const changes = ["gain", "lose", "grant"].flatMap((action) =>
      times(5000, (n) => ({ action, text: `${action} line ${n}` })),
    );
    const page = planAsMarkdown(
      { changes, refused: [], warnings: [], notes: [], would_refuse: 0, unknown: 0, days: 30 },
      "acme",
    );
    expect(page.length).toBeLessThan(65_536);
    const shown = page.match(/ line \d+/g).length;
    const rest = [...page.matchAll(/and (\d+) more/g)].map(([, count]) => Number(count));
    expect([rest.length, shown + rest[0] + rest[1] + rest[2]]).toEqual([3, 15_000]);
  });
});
