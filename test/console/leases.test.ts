import { describe, expect, test } from "vitest";
import { issuingNode } from "../issuer/support.js";
import { leasingTenant, roleOf, startDatabase } from "../leases/leasing.js";
import { lacksPostgres } from "../support/postgres.js";
import { lacks } from "../support/scratch.js";
import { consoleInChromium } from "./support.js";

describe.skipIf(lacks("chromium") || lacksPostgres())("leases in the console", { timeout: 240_000 }, () => {
  const ui = consoleInChromium(() => issuingNode());

  test("show in an incident, the grid, the tree, the findings and the timelines", async () => {
    const tenant = await leasingTenant(ui.node, await startDatabase(), {
      files: {
        "SOURCES/aws.yaml": "id_token:\n  audience: sts.amazonaws.com\npull: any\n",
        "SANDBOXES/app.yaml": "env:\n  DATABASE_URL: lease:db\n  TOKEN: lease:aws\n",
      },
    });
    const { grant, url } = await tenant.lease({ run: "worker" });
    await tenant.call("delegate/revoke", { id: grant.id });
    await expect.poll(() => tenant.events("LeaseRevoked"), { timeout: 30_000 }).toHaveLength(1);
    await ui.signIn(tenant.client);

    await ui.visit("incident?run=worker");
    expect(await ui.rows("Leases")).toEqual([
      [
        "lease:aws",
        expect.any(String),
        "worker",
        expect.any(String),
        "revoking",
        expect.stringContaining("cannot be recalled"),
      ],
      ["lease:db", roleOf(url), "worker", expect.any(String), "revoked", expect.stringContaining("destroyed")],
    ]);
    expect((await ui.rows("Rotation list")).map(([name]) => name)).toEqual(["lease:aws"]);
    expect(await ui.seriousViolations()).toEqual([]);

    await ui.visit("holdings");
    await ui.page
      .getByRole("link", { name: "service:api, aws: standing grant, was handed it, 1 lease not revoked" })
      .waitFor();
    await ui.page.getByRole("link", { name: "lease:db", exact: true }).click();
    await ui.textOf(ui.panel("Timeline")).toMatch(/service:api\s+1 release/);
    await ui.visit("secret?name=MANAGER_URL");
    await ui.textOf(ui.panel("Timeline")).toContain("leases at 127.0.0.1");
    await ui.visit(`delegation?grant=${grant.id}`);
    await ui.textOf(ui.panel("Tree")).toMatch(/lease:aws revoking\s+lease:db revoked/);
    await ui.visit("");
    await ui.page.getByText("of the run worker cannot be recalled").waitFor();
  });
});
