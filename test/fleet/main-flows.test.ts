import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { principal, setSecret } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { drivers } from "../support/stores.js";
import { eventually, inStore, newPath, newStore, secretValue } from "./support.js";

const holdsValue = ["sh", "-c", `test "$GH_TOKEN" = "$0" && echo "got $GH_TOKEN"`];

describe.each(drivers)("on $name", (driver) => {
  test.skipIf(driver.skip)("a secret is set up, handed over, rotated, revoked and accounted for", async () => {
    const store = await newStore(driver);
    let node = await startNode({ store });
    const run = (value) =>
      node.cli([
        "run",
        "--stack",
        "release",
        "--principal",
        principal,
        "--sandbox",
        "release",
        "--",
        ...holdsValue,
        value,
      ]);

    const init = ["init", "release", "--env", "GH_TOKEN=GITHUB_PAT", "--pull", "any"];
    expect(await node.cli(init, { cwd: scratch(), input: `${secretValue}\n` })).toMatchObject({ code: 0 });
    const first = await run(secretValue);
    expect(first).toMatchObject({ code: 0, stdout: expect.stringMatching(/^got /) });
    expect(first.stdout).not.toContain(secretValue);

    await node.stop();
    node = await startNode({ store, data: node.data });
    await setSecret(node.client, "GITHUB_PAT", "ghp_second_value_0123456789");
    expect(await run("ghp_second_value_0123456789")).toMatchObject({ code: 0 });

    await node.client.call("secret/revoke", { name: "GITHUB_PAT" });
    expect((await run("")).code).not.toBe(0);
    const erased = await eventually(async () => {
      const events = (await node.events()).filter(({ type }) => type === "SealedValuesErased");
      expect(events).toHaveLength(1);
      return events[0].data.values;
    });
    const left = await inStore(store, (raw) => Promise.all(erased.map((id) => raw.get("default", "sealed", id))));
    expect(left).toEqual([undefined, undefined]);

    const out = newPath("export");
    const [releases, replayed] = await Promise.all([
      node.client.call("audit/releases", { secret: "GITHUB_PAT" }),
      node.json(["audit", "replay"]),
      node.json(["ledger", "export", "--out", out]),
    ]);
    expect(releases.items.map(({ version }) => version).sort()).toEqual([1, 2]);
    expect(replayed).toMatchObject({ mismatched: 0, unverifiable: 0 });
    expect(replayed.matched).toBeGreaterThanOrEqual(2);
    expect(await node.json(["ledger", "verify", out])).toMatchObject({ ok: true });
  });
});
