import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { ocsfEvent } from "../../src/audit/feeds/ocsf.js";
import { eventSchemas } from "../../src/events/index.js";
import { startNode } from "../support/chassis.js";
import { scratch } from "../support/scratch.js";
import { caughtUp, startReceiver } from "./support.js";

// What OCSF 1.3.0 asks of the three classes with no profile, for the attributes that are sent. It is stricter than the
// schema: any other attribute is refused, and some that are only recommended must be there.
const text = z
  .string()
  .min(1)
  .refine((each) => Buffer.byteLength(each) <= 65_535);
const among = (...ids) => z.literal(ids);
const user = z.strictObject({
  name: text,
  uid: text.optional(),
  type_id: among(0, 1, 2, 3, 99).optional(),
  type: text.optional(),
  credential_uid: text.optional(),
});
const service = z.strictObject({ name: text });
const base = {
  activity_id: z.int(),
  activity_name: text,
  type_uid: z.int(),
  time: z.int().min(1e12),
  message: text,
  severity_id: among(0, 1, 2, 3, 4, 5, 6, 99),
  status_id: among(0, 1, 2, 99).optional(),
  status: text.optional(),
  status_detail: text.optional(),
  metadata: z.strictObject({
    version: z.literal("1.3.0"),
    product: z.strictObject({ name: text, vendor_name: text, version: text }),
    ...{ uid: text, sequence: z.int32(), correlation_uid: text, event_code: text, tenant_uid: text },
  }),
  actor: z.strictObject({ user }),
  unmapped: z.looseObject({}),
};
const ofClass = (category, category_name, uid, class_name, attributes) =>
  z.strictObject({
    ...base,
    ...{ category_uid: z.literal(category), category_name: z.literal(category_name) },
    ...{ class_uid: z.literal(category * 1000 + uid), class_name: z.literal(class_name) },
    ...attributes,
  });
/** An id's text is its caption, unless it is 99. */
const activities = {
  3002: { 1: "Logon", 2: "Logoff" },
  3004: { 1: "Create", 2: "Read", 3: "Update", 4: "Delete", 8: "Enable", 9: "Disable" },
  6003: { 1: "Create", 2: "Read", 3: "Update", 4: "Delete" },
};
const iam = [3, "Identity & Access Management"];
const ocsf = z
  .discriminatedUnion("class_uid", [
    ofClass(...iam, 2, "Authentication", { user, service }),
    ofClass(...iam, 4, "Entity Management", {
      entity: z.strictObject({ type_id: among(0, 1, 2, 3, 4, 5, 6, 99), type: text, name: text }),
    }),
    ofClass(6, "Application Activity", 3, "API Activity", {
      api: z.strictObject({ operation: text, service }),
      src_endpoint: z.strictObject({ uid: text.optional(), svc_name: text }),
      resources: z
        .array(z.strictObject({ type: text, name: text, uid: text.optional(), version: text.optional() }))
        .optional(),
    }),
  ])
  .refine(({ class_uid, activity_id: id, activity_name }) => id === 99 || activities[class_uid][id] === activity_name)
  .refine(({ type_uid, class_uid, activity_id }) => type_uid === class_uid * 100 + activity_id);

const data = scratch();
cpSync(fileURLToPath(new URL("../fixtures/semantics-2/data", import.meta.url)), data, { recursive: true });
const node = await startNode({ data });
const receiver = await startReceiver();
await Promise.all(
  (await node.client.call("tenant/list", {})).items.map(async ({ name: tenant }) => {
    const client = node.clientFor({ tenant });
    const applied = parse((await client.call("access/export", {})).stacks["_sys/tenant"]?.["TENANT.yaml"] ?? "{}");
    const file = JSON.stringify({ ...applied, feeds: { siem: { url: receiver.url, format: "ocsf" } } });
    await client.call("stack/apply", { stacks: { "_sys/tenant": { "TENANT.yaml": file } } });
    await client.call("feed/rewind", { name: "siem", from: "@0" });
    await caughtUp(client);
  }),
);
const sent = (type) => receiver.events().find(({ metadata }) => metadata.event_code === type);

test("every type of event that a tenant's ledger can hold is sent as a valid OCSF event, one a line", async () => {
  for (const event of receiver.events()) expect(ocsf.safeParse(event).error, event.metadata.event_code).toBeUndefined();
  const ofSystem = new Set((await node.events("_system")).map(({ type }) => type));
  expect(Object.keys(eventSchemas).filter((type) => !sent(type) && !ofSystem.has(type))).toEqual([]);
});

test("a release names its secret and its principal, and a refusal is a failure with its reason", () => {
  expect(sent("SandboxOpened")).toMatchObject({
    ...{ type_uid: 600302, status_id: 1, actor: { user: { name: "service:release" } } },
    resources: [{ type: "secret", name: "GITHUB_PAT", version: "1" }],
  });
  const refused = sent("SandboxRefused");
  expect(refused).toMatchObject({ status_id: 2, status_detail: refused.unmapped.data.reason });
  expect([sent("SignedIn"), sent("SignInRefused")]).toMatchObject(
    [1, 2].map((status_id) => ({ type_uid: 300201, status_id })),
  );
  expect(sent("SecretRevoked")).toMatchObject({ type_uid: 300404, entity: { type: "secret" } });
  expect(sent("CommandExited")).toMatchObject({ type_uid: 600399, activity_name: "CommandExited" });
  expect(sent("CommandExited")).not.toHaveProperty("status_id");
});

test("a request that waits for approval is neither a failure nor a success", async () => {
  const isHeld = ({ unmapped }) => unmapped.data.code === "approval_required";
  const events = await node.events();
  const heldUses = ["RequestDecided", "SandboxRefused", "CapabilityRefused", "NetworkRefused"].map((wanted) => {
    const event = events.find(({ type, data }) => type === wanted && data.reason !== undefined);
    return ocsfEvent({ ...event, story: "It waits.", data: { ...event.data, reason: "approval_required" } });
  });
  for (const event of [receiver.events().find(isHeld), ...heldUses])
    expect(event).toMatchObject({ severity_id: 1, status_id: 99, status: "Held" });
  expect(sent("ApprovalDenied")).toMatchObject({ severity_id: 2, status_id: 2 });
});

test("a lease is a resource of the opening that handed it over, and of each step in its life", () => {
  const opened = receiver
    .events()
    .find(({ metadata, unmapped }) => metadata.event_code === "SandboxOpened" && unmapped.data.leases);
  const resourceOf = ({ source, lease }) => ({ type: "lease", name: source, uid: lease });
  expect(opened.resources).toContainEqual(resourceOf(opened.unmapped.data.leases[0]));
  for (const type of Object.keys(eventSchemas).filter((each) => each.startsWith("Lease"))) {
    expect(sent(type).resources, type).toEqual([resourceOf(sent(type).unmapped.data)]);
  }
});

test("a witness's alarm has a high severity, and disabling someone is its own activity", () => {
  expect(sent("WitnessDisagreed")).toMatchObject({ severity_id: 4 });
  expect([sent("PersonEnabled"), sent("PersonDisabled")]).toMatchObject([{ type_uid: 300408 }, { type_uid: 300409 }]);
});

test("a sentence that is too long for an OCSF string is cut", async () => {
  const event = (await node.events()).find(({ type }) => type === "StacksActivated");
  const line = JSON.stringify(ocsfEvent({ ...event, story: "語".repeat(30_000) }));
  expect(ocsf.safeParse(JSON.parse(line)).error).toBeUndefined();
});
