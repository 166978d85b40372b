import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { githubSandbox, setSecret } from "../support/release.js";
import { newTenant } from "../support/tenant.js";

const node = await startNode();

/** A tenant whose sandbox `all` holds the secrets A and B. */
async function inTenant(setup) {
  const all = { A: "A", B: "B" };
  const tenant = await newTenant(node, { sandboxes: { all }, secrets: all, ...setup });
  return {
    ...tenant,
    cli: (line, input) => node.cli(["--tenant", tenant.name, "secrets", ...line.split(" ")], { input }),
    values: async () => tenant.open((await tenant.mintToken({ allow: "all" })).token, "all"),
  };
}

describe("txco secrets import -", () => {
  test("stores a piped file, and names what it skips and what other tools read differently", async () => {
    const { cli, values } = await inTenant();
    const { code, stdout, stderr } = await cli("import - --json", "A=token-one#note\nEMPTY=\nB=token-two\n");
    expect([code, await values()]).toEqual([0, { A: "token-one#note", B: "token-two" }]);
    expect(stderr).toMatch(/standard input: line 1: in A, the #.*\n.*line 2: EMPTY is empty/);
    expect(JSON.parse(stdout)).toMatchObject({ count: 2, warnings: { length: 2 } });
    expect(stdout + stderr).not.toContain("token-");
  });

  test("names every doubtful line and stores nothing, until --dialect node settles them", async () => {
    const { cli, values } = await inTenant();
    const file = "A=token-one #1\nC=token-three\nB=token-$two\n";
    expect(await cli("import -", file)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/line 1: .* line 3: .*Nothing was imported/),
    });
    expect(await values()).toEqual({ A: "A", B: "B" });
    expect((await cli("import - --dialect node", file)).code).toBe(0);
    expect(await values()).toEqual({ A: "token-one", B: "token-$two" });
  });

  test("a file of only empty values names them, and fails", async () => {
    expect(await (await inTenant()).cli("import -", "A=\n")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/A is empty.*no variable a value/s),
    });
  });
});

test("a piped line loses its byte order mark, and --file keeps it", async () => {
  const { cli, values } = await inTenant();
  await Promise.all([cli("set A", "\ufefftoken-one\r\n"), cli("set B --file -", "\ufefftoken-two\r\n")]);
  expect(await values()).toEqual({ A: "token-one", B: "\ufefftoken-two\r\n" });
});

test("a tenant's secret that stacks hide is stored, with a warning that names them", async () => {
  const files = { "SANDBOXES/github.yaml": githubSandbox };
  const { cli, client } = await inTenant({ stacks: { billing: files, web: files } });
  for (const stack of ["billing", "web"]) await setSecret(client, "KEY", "the stack's own", { stack });
  const warning = "these stacks have their own KEY, which hides this one: billing, web;";
  const warned = { code: 0, stderr: expect.stringMatching(new RegExp(`^warning: ${warning}.*\n$`)) };

  expect(await cli("generate KEY")).toMatchObject(warned);
  expect(await cli("rotate KEY --generate")).toMatchObject(warned);
  expect(await cli("import -", "KEY=token-one\nOTHER=token-two\n")).toMatchObject(warned);
  expect(JSON.parse((await cli("set KEY --json", "token-three")).stdout)).toMatchObject({
    version: 4,
    warnings: [expect.stringContaining(warning)],
  });
  expect(await cli("set KEY --stack web", "token-four")).toMatchObject({ code: 0, stderr: "" });
});
