import { expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { tenantWith } from "../support/stack-runs.js";

test("suspending default stops only default, though _sys/boot is there", async () => {
  const node = await startNode();
  const site = { "1/answer.txcl": 'EMIT @web.res.body = b64"served"' };
  const other = await tenantWith(node, { site });
  const at = (path, action) => `WHEN @web.req.url.path == "/${path}" ${action}`;
  const boot = {
    "1/table.txcl": 'EXEC "txco://notebook/read" WITH notebook = "routes", tail = 1',
    "2/other.txcl": at("other", 'EMIT @route.tenant = ._notebook.entries.0.data.tenant, @route.stack = "site"'),
    "2/routed.txcl": at("routed", 'EMIT @route.stack = "site"'),
    "2/jumped.txcl": at("jumped", 'EMIT @goto = "site/0"'),
    "2/write.txcl": at("write", 'EXEC "txco://principal/create" WITH principal = "service:late"'),
  };
  await node.client.call("stack/apply", { stacks: { "_sys/boot": boot, site } });
  await node.client.call(
    "notebook/append",
    { notebook: "routes", type: "route", data: { tenant: other.name } },
    { stack: "_sys/boot" },
  );
  const statuses = () =>
    Promise.all(["other", "routed", "jumped"].map(async (path) => (await fetch(`${node.webUrl}/${path}`)).status));
  expect(await statuses()).toEqual([200, 200, 200]);

  await node.client.call("tenant/suspend", { name: "default" });
  expect(await statuses()).toEqual([200, 404, 404]);
  await fetch(`${node.webUrl}/write`);
  expect(await node.client.call("principal/list", {})).toMatchObject({ count: 0 });
});
