import { beforeAll, describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { txco, txcoBin } from "../support/processes.js";
import { principal } from "../support/release.js";
import { anId, newTenant, typesOf, values } from "../support/tenant.js";
import { connectOlder, generations, runIn } from "./clients.js";

const node = await startNode({ grantRefusalWindow: "0" });
const long = `${"a".repeat(40)}.${"b".repeat(24)}`;
const granted = ["crm.lookup", "crm.fail", "a.b", "a_b", "list.access", long];
const crm = {
  ...Object.fromEntries([...granted, "crm.delete"].map((name) => [`CAPS/${name}.yaml`, ""])),
  "CAPS/crm.lookup.yaml": `description: finds a customer
input: {id: {description: their number, required: true}, "odd name": {}}
output: {asked: {description: the input}}`,
  "CAPS/a.b.yaml": "output: what was asked",
  "1/echo.txcl": 'WHEN @cap.name != "crm.fail" EMIT ._cap.output.asked = @cap.input',
  "1/fail.txcl":
    'WHEN @cap.name == "crm.fail" EMIT ._cap.error.code = "not_found", ._cap.error.message = "no such customer"',
};

async function crmTenant() {
  const sandbox = `env: {GH_TOKEN: secret:GITHUB_PAT}\ncapabilities: [${granted}]`;
  const tenant = await newTenant(node, { files: { "SANDBOXES/crm.yaml": sandbox }, stacks: { crm } });
  for (const name of granted) await tenant.call("grant/put", { principal, kind: "capability", name });
  return tenant;
}

describe.each(generations)("%s", (_, connect, revision) => {
  let tenant, grant, token, client, call;
  beforeAll(async () => {
    tenant = await crmTenant();
    ({ grant, token } = await tenant.mintToken({ allow: ["crm"] }));
    const env = { TXCO_URL: node.url, TXCO_RUN_GRANT: token, GH_TOKEN: values.GITHUB_PAT };
    ({ client, call } = await connect(["mcp"], env));
  });

  test("lists the fixed tools, and one for each capability whose name is free and short enough", async () => {
    expect(client.getNegotiatedProtocolVersion?.()).toBe(revision);
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual([
      "list_access",
      "call_capability",
      "http_request",
      "wait_for_approval",
      "crm_fail",
      "crm_lookup",
    ]);
    expect(tools.at(-1)).toMatchObject({
      description: "finds a customer\nIt also takes: odd name\nIt answers: asked (the input)",
      inputSchema: { type: "object", properties: { id: { description: "their number" } }, required: ["id"] },
    });
  });

  test("a call is decided, charged and recorded; one that lacks a required field is not made", async () => {
    const asked = { id: 7, more: [true] };
    const appended = await tenant.appendedBy(async () => {
      expect(await call("crm_lookup", asked)).toMatchObject({
        content: [{ type: "text", text: JSON.stringify({ asked }) }],
        structuredContent: { asked },
      });
      expect((await call("crm_lookup")).isError).toBe(true);
    });
    expect(typesOf(appended).filter((type) => !/^(StackRun|Rules)/.test(type))).toEqual([
      "RequestDecided",
      "BudgetCharged",
      "CapabilityCalled",
    ]);
  });

  test("call_capability reaches those that have no tool, and list_access says which they are", async () => {
    for (const name of ["a.b", "a_b", "list.access", long]) {
      expect((await call("call_capability", { name, input: { name } })).structuredContent).toEqual({ asked: { name } });
    }
    let access;
    expect(await tenant.appendedBy(async () => (access = (await call("list_access")).structuredContent))).toEqual([]);
    expect(access).toMatchObject({ principal, run: grant.run, spent: (await tenant.get(grant)).spent });
    expect(access.capabilities.map(({ name, tool }) => tool ?? name)).toEqual([
      "a.b",
      "a_b",
      long,
      "crm_fail",
      "crm_lookup",
      "list.access",
    ]);
    expect(JSON.stringify(access)).not.toContain("GITHUB_PAT");
  });

  test("a refusal is an error with the request's id and not the reason; a stack's own error has its words", async () => {
    const refused = await call("call_capability", { name: "crm.delete" });
    const { rid, data } = (await tenant.events("CapabilityRefused")).at(-1);
    expect(refused).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining(rid) }],
      structuredContent: { error: { code: "denied", rid } },
    });
    expect(JSON.stringify(refused)).not.toContain(data.reason);
    expect(await call("crm_fail")).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("no such customer") }],
    });
    expect((await call("call_capability", { name: "../open" })).content[0].text).toContain(
      "a capability's name must be",
    );
    await expect(call("crm_delete")).rejects.toMatchObject({ code: -32602 });
  });

  test("no tool returns the run token, or a secret that the work holds", async () => {
    const echoed = await call("crm_lookup", { id: values.GITHUB_PAT, token });
    expect(echoed.structuredContent).toEqual({ asked: { id: "[REDACTED]", token: "[REDACTED]" } });
    expect(JSON.stringify(echoed)).not.toContain(values.GITHUB_PAT);
  });

  test("once the grant has ended, every tool is refused, on the record", async () => {
    await tenant.call("delegate/close", { id: grant.id });
    for (const result of [await call("list_access"), await call("crm_lookup", { id: 1 })]) {
      expect(result).toMatchObject({ isError: true, structuredContent: { error: { rid: anId("rid") } } });
      const { items } = await tenant.call("audit/explain", { rid: result.structuredContent.error.rid }, null);
      expect(items[0].summary).toContain("closed");
    }
  });
});

test("a client can start it under txco run, whose grant is closed when the client leaves", async () => {
  const tenant = await crmTenant();
  const args = [...runIn(tenant), "--sandbox", "crm", "--", txcoBin, "mcp"];
  const { client, call } = await connectOlder(args, { TXCO_DATA: node.data });
  expect((await call("crm_lookup", { id: 7 })).structuredContent).toEqual({ asked: { id: 7 } });
  await client.close();
  await expect.poll(() => tenant.events("RunGrantClosed"), { timeout: 30_000 }).toHaveLength(1);
});

test("with no run grant, it says so and serves nothing", async () => {
  expect(await txco(["mcp"])).toMatchObject({
    code: 69,
    stdout: "",
    stderr: expect.stringContaining("TXCO_RUN_GRANT"),
  });
});

test("txco caps list shows work what its grant names, and anyone else the catalogue", async () => {
  const tenant = await crmTenant();
  const inside = await node.cli([...runIn(tenant), "--allow", "crm", "--", txcoBin, "--json", "caps", "list"]);
  const { count, items } = JSON.parse(inside.stdout);
  expect([count, items[0]]).toEqual([
    granted.length,
    { name: "a.b", stack: "crm", input: {}, output: "what was asked" },
  ]);
  expect((await tenant.call("caps/list", {}, null)).count).toBe(granted.length + 1);
});
