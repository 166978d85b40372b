import { expect, test } from "vitest";
import { trustingTenant } from "../identity/sign-in-support.js";
import { startNode } from "../support/chassis.js";
import { githubJob, startIssuer } from "../support/issuer.js";
import { drivers } from "../support/stores.js";
import { newPath, newStore, sqlite, times } from "./support.js";

for (const driver of drivers.filter((each) => each !== sqlite)) {
  test.skipIf(driver.skip)(`two nodes on ${driver.name} share a token's count, and each other's sign-ins`, async () => {
    const settings = { store: await newStore(driver), secretMasterKey: newPath("master.key") };
    const [issuer, ...nodes] = [await startIssuer(), await startNode(settings), await startNode(settings)];
    const tenant = await trustingTenant(nodes[0], issuer, { ci: { sign_ins_per_token: 5 } });

    const token = await issuer.sign(githubJob);
    const first = await tenant.signIn(token, nodes[1]);
    await nodes[0].clientFor({ tenant: tenant.name, token: first.token }).call("person/whoami", {});
    await tenant.client.call("ledger/rotate-keys", {});
    const statuses = await times(20, (index) =>
      tenant.signIn(token, nodes[index % 2]).then(
        () => 200,
        ({ status }) => status,
      ),
    );
    expect(statuses.sort()).toEqual([...Array(4).fill(200), ...Array(16).fill(401)]);
    expect(await tenant.events("SignedIn")).toHaveLength(5);
    await Promise.all(nodes.map((node) => node.stop()));
  });
}
