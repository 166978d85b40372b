import { expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { fails, newTenant, sandboxFiles, times } from "../support/tenant.js";

const node = await startNode();
const good = sandboxFiles({ github: { TOKEN: "GITHUB_PAT" } });
const namesOf = async (call) => (await call("stack/list")).items.map(({ name, version }) => `${name} ${version}`);

test("a file that does not parse refuses the whole deploy, and nothing is stored", async () => {
  const { call, appendedBy } = await newTenant(node);
  const stacks = { release: good, web: { "SANDBOXES/a.yaml": "env:\n  A: secret:A\nnetwork: open\n" } };
  const appended = await appendedBy(() =>
    fails(call("stack/apply", { stacks }), "txco_stack_invalid_arg", "web/SANDBOXES/a.yaml:3:1"),
  );
  expect(appended).toEqual([]);
});

test("stacks that are absent are kept unless pruned, and an unchanged one appends nothing", async () => {
  const { call, appendedBy } = await newTenant(node);
  await call("stack/apply", { stacks: { web: good } });
  expect(await appendedBy(() => call("stack/apply", { stacks: { web: good } }))).toEqual([]);
  expect(await namesOf(call)).toEqual(["release 1", "web 1"]);
  expect((await call("stack/apply", { stacks: { web: good }, prune: true })).removed).toEqual(["release"]);
  expect(await namesOf(call)).toEqual(["web 1"]);
});

test("a rollback applies the earlier files as the next version", async () => {
  const { call, mint } = await newTenant(node);
  await fails(call("stack/rollback", { name: "release" }), "txco_stack_not_found");
  await call("stack/apply", { stacks: { release: good } });
  await call("stack/rollback", { name: "release" });
  expect([await namesOf(call), (await mint()).sandboxes]).toEqual([["release 3"], { github: ["GH_TOKEN"] }]);
});

test("applies that race, as `txco dev` and `txco init` do, all take effect", async () => {
  const { call } = await newTenant(node);
  await Promise.all(times(4, (index) => call("stack/apply", { stacks: { [`s${index % 3}`]: good } })));
  expect(await namesOf(call)).toEqual(["release 1", "s0 1", "s1 1", "s2 1"]);
});
