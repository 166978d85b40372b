import { expect, test } from "vitest";
import { knownOps } from "../../src/server/rule-ops.js";
import { compileStack, formatProblem, lintStacks } from "../../src/stacks/index.js";
import { startNode } from "../support/chassis.js";
import { scratch } from "../support/scratch.js";

const tenant = `issuers:
  github: { url: "https://token.actions.githubusercontent.com", audience: txco }
  sso: { url: "https://id.example.com", client_id: txco, people: true }
groups:
  platform: { issuer: sso, idp_group: eng }
`;
const withActor = (actor) => `principals:\n  service:api:\n    sandboxes: [app]\n    actors:\n      - ${actor}\n`;
const job = (claims) => withActor(`workload: { issuer: github, claims: { ${claims} } }`);

function problems(access, tenantText = tenant) {
  const api = { "ACCESS.yaml": access, "SANDBOXES/app.yaml": "env:\n  A: secret:A\n" };
  return lintStacks({ api, "_sys/tenant": { "TENANT.yaml": tenantText } }, knownOps).map(formatProblem);
}

test.each([
  [withActor("group: platfrom"), "5:9", "there is no group platfrom; add it under groups"],
  [withActor("persons: ana"), "5:9", "persons is not allowed"],
  [withActor("ana"), "5:9", "person"],
  [withActor("person: ana@example.com"), "5:9", "handle"],
  [withActor("{ person: ana, group: platform }"), "5:9", "exactly one of person, group and workload"],
  [withActor("{ person: ana, until: 31/01/2027 }"), "5:24", "must be a date such as 2027-01-31"],
  [withActor("{ person: ana, until: 2027-02-30 }"), "5:24", "must be a date"],
  [withActor("{ person: ana, ttl: soon }"), "5:24", "must be a duration such as 15m"],
  [withActor("{ person: ana, budget: 0 }"), "5:24", "whole number from 1"],
  [withActor("{ person: ana, sandboxes: [deploy] }"), "5:24", "not among the principal's sandboxes"],
  [withActor("workload: { issuer: gitlab, claims: { project_id: 1 } }"), "5:21", "there is no issuer gitlab"],
  [withActor("workload: { issuer: sso, claims: { sub: 1 } }"), "5:21", "is for people"],
  [job("aud: txco"), "5:37", "need one exact claim besides iss and aud"],
  [job("repository: acme/api"), "5:37", "add an exact repository_id or repository_owner_id"],
  [job('repository_id: "47*", ref: refs/heads/main'), "5:37", "add an exact repository_id"],
  [job('repository_id: 1, ref: "refs/*/main"'), "5:65", "may have a * only at its end"],
  [job("repository_id: 1, actor: ana@example.com"), "5:65", "holds an email"],
  ["principals:\n  service:api:\n    sandboxes: [ap]\n", "3:17", "has no sandbox ap; add SANDBOXES/ap.yaml"],
  ["principals:\n  api: { sandboxes: [app] }\n", "2:3", "kind:name, such as service:release"],
  ["principals:\n\tservice:api: {}\n", "2:1", "replace the tab"],
  ["pull: all\n", "1:1", "must be none, reviewed or any"],
  ["pull:\n  A: any\n  B: all\n", "3:3", "B must be none, reviewed or any"],
])("ACCESS.yaml: %j is an error at %s", (text, place, cure) => {
  const [first] = problems(text);
  expect(first).toContain(`api/ACCESS.yaml:${place}: error: `);
  expect(first).toContain(cure);
  expect(first).not.toContain("@example.com");
});

test.each([
  ['issuers:\n  ci: { url: "http://ci.example.com", audience: txco }\n', "2:9", "http:// is for loopback only"],
  ['issuers:\n  ci: { url: "https://ci.example.com" }\n', "2:3", "needs an audience"],
  ['issuers:\n  sso: { url: "https://id.example.com", people: true }\n', "2:3", "needs a client_id"],
  [
    "issuers:\n  ci:\n    url: https://ci.example.com\n    audience: a\n    keys: [{ kty: EC, d: x }]\n",
    "5:12",
    "never paste a private one",
  ],
  ["groups:\n  ops: { idp_group: ops }\n", "2:3", "needs issuer and idp_group together"],
  ["groups:\n  ops: { members: [ana@example.com] }\n", "2:20", "handle"],
  ["roles:\n  admin: [{ person: ana }]\n", "2:3", "auditor and operator"],
])("TENANT.yaml: %j is an error at %s", (text, place, cure) => {
  const [first] = problems("", text);
  expect(first).toMatch(new RegExp(`^TENANT.yaml:${place}: error: `));
  expect(first).toContain(cure);
});

test("claims and handles are the text as typed, however the file was saved", () => {
  const clean = `${job('repository_id: "0711", ref_protected: "true", version: "1.10"')}      - person: "007"\n`;
  const typed = `\ufeff---\r\n${clean.replaceAll('"', "").replaceAll("\n", "  \r\n")}`;
  const [one, other] = [clean, typed].map((text) => compileStack("api", { "ACCESS.yaml": text }).stack.access);
  expect(other).toEqual(one);
  expect(one.principals["service:api"].actors).toMatchObject([
    { workload: { claims: { repository_id: ["0711"], ref_protected: ["true"], version: ["1.10"] } } },
    { person: "007" },
  ]);
});

test("a mistake that only the chassis can see has its place too, and changes nothing", async () => {
  const node = await startNode();
  const cwd = scratch({
    "OPS/TENANT.yaml": "groups:\n  ops:\n    members: [nobody]\n",
    "OPS/web/0100/a.txcl": "EMIT .a = 1",
  });
  const before = await node.events();
  expect(await node.cli(["apply"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(
      "TENANT.yaml:3:15: error: there is no person nobody; add them with: txco person add nobody",
    ),
  });
  expect(await node.events()).toEqual(before);
});
