import { expect, test, vi } from "vitest";
import { newId } from "../../src/system/ids.js";
import { startNode } from "../support/chassis.js";
import { newTenant } from "../support/tenant.js";

const node = await startNode();

test("a refusal that lost its race is not remembered by the requests that are decided again", async () => {
  const { chassis } = node;
  const { name, mint } = await newTenant(node);
  const tenant = await chassis.tenants.get(name);
  const opening = ({ id }) => {
    const caller = { actor: { kind: "run", id }, rid: newId("rid") };
    return node.features.uses.open({ tenant, caller }, { grant: id, via: "http" }, ["github"]);
  };
  // With the value cached, both openings are decided in one batch: the first spends the budget, the second is refused.
  await opening(await mint());
  const grant = await mint({ budget: 1 });

  vi.spyOn(chassis.storage.store, "append").mockResolvedValueOnce("conflict");
  const answers = await Promise.all([opening(grant), opening(grant)]);
  expect(answers).toMatchObject([{ status: "released" }, { status: "denied", reason: "budget" }]);
});
