import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { startNode, startProcess } from "../support/chassis.js";
import { lacksPostgres } from "../support/postgres.js";
import { patience } from "../support/tenant.js";
import { connect, leasingTenant, roleOf, startDatabase } from "./leasing.js";

describe.skipIf(lacksPostgres())("the lease of a tenant that is not open", () => {
  let postgres;
  let ahead = 0;
  const idle = { tenantIdleTimeout: "0", clock: () => Date.now() + ahead };
  beforeAll(async () => {
    postgres = await startDatabase();
  });
  const openNames = (node) => node.chassis.tenants.open.map(({ name }) => name);
  const rests = (node, tenant) => expect.poll(() => openNames(node), patience).not.toContain(tenant.name);

  /** It asks only the database, since a call to the tenant would wake it. */
  async function endsAtExpiry(tenant, { url }, kept) {
    const connection = await connect(url);
    ahead += 601_000;
    await connection.ended;
    await expect.poll(tenant.roles, patience).toEqual([roleOf(kept.url)]);
  }

  test("is revoked at its grant's expiry, and the tenant then rests again", async () => {
    const node = await startNode(idle);
    const tenant = await leasingTenant(node, postgres);
    const [expiring, kept] = await Promise.all([tenant.lease({ ttl: 600 }), tenant.lease({ ttl: 3600 })]);
    await rests(node, tenant);
    await endsAtExpiry(tenant, expiring, kept);
    await rests(node, tenant);
    expect(await tenant.events("LeaseRevoked")).toMatchObject([{ data: { name: roleOf(expiring.url) } }]);
  });

  test("is revoked by another node once the one that issued it has been killed", async () => {
    ahead = 0;
    const store = await postgres.newDatabase();
    const issuing = await startProcess({ env: { TXCO_STORE: store, TXCO_TENANT_IDLE_TIMEOUT: "0" } });
    const other = await startNode({ ...idle, store, secretMasterKey: join(issuing.data, "master.key") });
    const tenant = await leasingTenant(issuing, postgres);
    const [expiring, kept] = await Promise.all([tenant.lease({ ttl: 600 }), tenant.lease({ ttl: 3600 })]);
    await issuing.stop("SIGKILL");
    await rests(other, tenant);
    await endsAtExpiry(tenant, expiring, kept);
  });
});
