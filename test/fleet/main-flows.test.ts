import { beforeAll, describe, expect, test } from "vitest";
import { ledgerCrew } from "../agents/support.js";
import { startNode } from "../support/chassis.js";
import { mintToken, principal, setSecret, setUpRelease, stack } from "../support/release.js";
import { drivers } from "../support/stores.js";
import { eventually, inStore, newPath, newStore, open, secretValue } from "./support.js";

const files = { "SANDBOXES/crm.yaml": "capabilities: [crm.lookup]" };
const stacks = {
  crm: { "CAPS/crm.lookup.yaml": "", "1/echo.txcl": "EMIT ._cap.output = @cap.input" },
  // A rule that reads a random value or a call's input leaves evidence, without which it cannot be replayed.
  _grant: {
    "1/draw.txcl": "EMIT .draw = &uuid()",
    "2/large.txcl": "WHEN @grant.input.large == true EMIT @grant.res.allow = false",
  },
};

for (const driver of drivers) {
  // One story: each test goes on from the one before.
  describe.skipIf(driver.skip)(`on ${driver.name}`, () => {
    let store;
    let node;
    let parent;
    const stored = (id) => inStore(store, (raw) => raw.get("default", "sealed", id));
    const ofType = async (wanted) => (await node.events()).filter(({ type }) => type === wanted);

    beforeAll(async () => {
      store = await newStore(driver);
      node = await startNode({ store });
      await setUpRelease(node.client, { files, stacks });
      await node.client.call("grant/put", { principal, kind: "capability", name: "crm.lookup" }, { stack });
      parent = await mintToken(node.client, { allow: ["github", "crm"], budget: 10 });
    });

    test("a program gets its secret, masked, and the rules' evidence is stored", async () => {
      const program = ["sh", "-c", 'test "$GH_TOKEN" = "$0" && echo "got $GH_TOKEN"', secretValue];
      const ran = await node.cli([
        "run",
        "--stack",
        stack,
        "--principal",
        principal,
        "--sandbox",
        "github",
        "--",
        ...program,
      ]);
      expect(ran).toMatchObject({ code: 0, stdout: expect.stringMatching(/^got /) });
      expect(ran.stdout).not.toContain(secretValue);
      const [{ data }] = await ofType("RequestDecided");
      expect(await stored(data.rules.evidence.id)).toBeInstanceOf(Buffer);
    });

    test("a capability answers, unless the rules refuse its input", async () => {
      const call = (input) => node.client.present(parent.token, "/v1/cap/crm.lookup", JSON.stringify({ input }));
      expect(JSON.parse((await call({ id: 7 })).body)).toEqual({ ok: true, output: { id: 7 } });
      expect((await call({ large: true })).status).toBe(403);
    });

    test("a narrowed grant outlives a restart and a new secret version, and ends with its parent", async () => {
      const child = await mintToken(node.client, { parent: parent.grant.id, budget: 3 });
      await node.stop();
      node = await startNode({ store, data: node.data });
      await setSecret(node.client, "GITHUB_PAT", "ghp_second_value_0123456789");
      expect(await open(node, child.token)).toMatchObject({ status: 200, value: "ghp_second_value_0123456789" });
      await node.client.call("delegate/revoke", { id: parent.grant.id }, { stack });
      expect(await open(node, child.token)).toMatchObject({ status: 403 });
    });

    test("a revoked secret is refused, and each of its versions is erased", async () => {
      const { token } = await mintToken(node.client);
      await node.client.call("secret/revoke", { name: "GITHUB_PAT" });
      expect(await open(node, token)).toMatchObject({ status: 403 });
      await eventually(async () => expect(await ofType("SealedValuesErased")).toHaveLength(1));
      const [{ data }] = await ofType("SealedValuesErased");
      expect(await Promise.all(data.values.map(stored))).toEqual([undefined, undefined]);
    });

    test("an agent is despawned by its controller", async () => {
      const crew = await ledgerCrew(node);
      const worker = await crew.spawn();
      await worker.complete(await worker.apply(await worker.despawn()));
      expect(await crew.events(/^ControlAuthorized$/)).toHaveLength(1);
      expect((await crew.status()).controls).toMatchObject([{ state: "completed" }]);
    });

    test("the history is traced, replayed, exported and verified", async () => {
      const out = newPath("export");
      const [trace, releases, replayed, verified] = await Promise.all([
        node.client.call("audit/trace", { verdict: "refuse" }),
        node.client.call("audit/releases", { secret: "GITHUB_PAT" }),
        node.client.call("audit/replay", {}),
        node.client.call("ledger/verify", {}),
        node.json(["ledger", "export", "--out", out]),
      ]);
      expect(trace.items.length).toBeGreaterThanOrEqual(3);
      expect(releases.items.map(({ version }) => version).sort()).toEqual([1, 2]);
      expect(replayed).toMatchObject({ matched: replayed.decisions, mismatched: 0, unverifiable: 0 });
      expect(replayed.decisions).toBeGreaterThanOrEqual(9);
      expect([verified, await node.json(["ledger", "verify", out])]).toMatchObject([{ ok: true }, { ok: true }]);
    });
  });
}
