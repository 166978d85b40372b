import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { standingGrantsMax } from "../../src/commands/grants/standing-grants.js";
import { startNode } from "../support/chassis.js";
import { start, txcoBin } from "../support/processes.js";
import { principal, setSecret } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { newTenant, times } from "../support/tenant.js";

const node = await startNode();
const names = times(18, (index) => `S${index}`);
const init = ["init", "web", "--env", names.map((name) => `${name}=${name}`).join()];
const put = `grant put --stack release --principal ${principal} --kind secret`.split(" ");

async function withSecrets(files) {
  const tenant = await newTenant(node);
  await Promise.all(names.map((name) => setSecret(tenant.client, name, `value-of-${name}`)));
  const options = { cwd: scratch(files), env: { TXCO_DATA: node.data, TXCO_TENANT: tenant.name } };
  const ready = async () => [
    (await tenant.call("grant/inventory", {}, "web")).count,
    (await tenant.call("secret/list", {}, null)).items.filter(({ pull }) => pull === "reviewed").length,
  ];
  return { ...tenant, options, ready };
}

test("init finishes when its reader leaves", async () => {
  const { options, ready } = await withSecrets();
  const line = '{ "$@" 2>&1; echo "exit $?" >&3; } 3>&2 | head -2';
  const { stderr } = await start("sh", ["-c", line, "sh", txcoBin, ...init], options).ended;
  expect([stderr, await ready()]).toEqual(["exit 0\n", [18, 18]]);
});

test("init finishes before a signal ends it", async () => {
  const { options, ready } = await withSecrets();
  const running = start(txcoBin, init, options);
  await running.prints(/Applied/);
  await running.stop("SIGINT");
  expect(await ready()).toEqual([18, 18]);
});

test("init changes nothing when another stack in the folder has an error", async () => {
  const { options, appendedBy } = await withSecrets({ "OPS/other/0100/a.txcl": "WHEN WHEN" });
  const appended = await appendedBy(async () => expect((await node.cli(init, options)).code).toBe(1));
  expect([appended, readdirSync(`${options.cwd}/OPS`)]).toEqual([[], ["other"]]);
});

test("grant put gives none when a later name is wrong, or a later grant is refused", async () => {
  const { options, call, appendedBy } = await withSecrets();
  const misnamed = [...put, "--name", "A", "--name", "not a name"];
  expect(await appendedBy(async () => expect((await node.cli(misnamed, options)).code).toBe(2))).toEqual([]);

  const held = standingGrantsMax - 1;
  await Promise.all(times(held - 2, (index) => call("grant/put", { principal, kind: "secret", name: `H${index}` })));
  expect((await node.cli([...put, "--name", "H0,A,B"], options)).code).toBe(1);
  expect((await call("grant/list", { principal })).count).toBe(held);
});

test.each(["console", "ledger checkpoint", "ledger verify", "audit replay"])(
  "%s ends quietly when its reader has gone",
  async (line) => {
    const running = node.startCli(line.split(" "));
    running.child.stdout.destroy();
    expect(await running.ended).toMatchObject({ code: 0, stderr: expect.not.stringContaining("EPIPE") });
  },
);
